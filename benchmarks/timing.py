"""What the speed benchmarks share."""

import time


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def best(*measurements, turns=3, pick=max):
    """Each measurement's best of a few turns, taken in alternation."""
    taken = [[measure() for measure in measurements] for _ in range(turns)]
    return [pick(values) for values in zip(*taken, strict=True)]


def heading():
    print("| Job | Ours | Peer | Ratio |\n|---|---|---|---|")


def show(job, ours, peer, ratio):
    print(f"| {job} | {ours} | {peer} | {ratio} |", flush=True)


def show_rates(job, ours, peer, name):
    show(job, f"{_brief(ours)}/s", f"{name}: {_brief(peer)}/s", f"{_brief(ours / peer)}x")


def _brief(number):
    return f"{number:,.0f}" if number >= 20 else f"{number:.1f}" if number >= 1 else f"{number:.2f}"


def live_rate(network, data, policy, **options):
    """Samples a second between the first decision and the last, so without start-up."""
    import lava_reject as lr

    arrivals = []

    def note(batch):
        arrivals.append((time.perf_counter(), len(batch)))

    lr.run(network, data, policy, on_decisions=note, **options)
    return sum(count for _, count in arrivals[1:]) / (arrivals[-1][0] - arrivals[0][0])
