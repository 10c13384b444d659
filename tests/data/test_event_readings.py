"""Events as other tools store them are read as the same frames, or refused with the cause."""

from dataclasses import replace

import h5py
import numpy as np
import pytest
from builders import needs
from event_files import random_events, write_aedat2, write_gesture, write_shd

import lava_reject as lr
from lava_reject.backends.network_job import NetworkJob
from lava_reject.data import Events, to_frames
from lava_reject.data.setup import Setup
from lava_reject.network import Dense, Layer, Network, RateEncoder
from lava_reject.training.recipe import load_recipe

VGG = "vgg7-nmnist"
COUNT = 20


def frames_for(network, data, rows=None, **options):
    return np.asarray(NetworkJob.of(network, data, rows, False, Setup.of(**options)).inputs)


def summing(shape, steps, **options):
    layer = Layer(Dense(np.ones((3, np.prod(shape)))))
    return Network(shape, [layer], steps, graded=True, **options)


@pytest.fixture(scope="module")
def real(raw_nmnist):
    recordings = lr.load_data(raw_nmnist)
    return [recordings.read(row) for row in range(COUNT)], recordings.labels[:COUNT]


@pytest.fixture(scope="module")
def clean(real):
    return np.stack([to_frames(events, (2, 34, 34), 9) for events in real[0]])


@pytest.fixture
def saved(real, tmp_path):
    """Saves the real recordings in one folder, with the fields that `change` gives in place."""

    def save(change):
        (tmp_path / "data").mkdir()
        for row, events in enumerate(real[0]):
            fields = dict(zip("txyp", events, strict=False)) | change(events)
            np.savez(tmp_path / f"data/{row:02}.npz", **fields)
        return tmp_path / "data"

    return save


@pytest.fixture
def answers(real, tmp_path):
    """The shipped network's accuracy on a folder of the real recordings."""

    def accuracy(data, **options):
        log = lr.ProbeLog.open(lr.record(VGG, data, tmp_path / "l.h5", **options).log)
        return (log.read().predicted == real[1]).mean()

    return accuracy


@pytest.mark.parametrize(
    ("off", "on", "dtype"),
    [(1, 2, "u1"), (-1, 1, "u1"), (-1, 1, "u2"), (-1, 1, "i1"), (0, 255, "u1"), (1, 2, "f4")],
)
def test_each_code_for_polarity_gives_the_same_frames(saved, clean, answers, off, on, dtype):
    folder = saved(lambda e: {"p": np.where(e.p, on, off).astype(dtype)})
    assert np.array_equal(frames_for(VGG, folder), clean)
    assert answers(folder) >= 0.95


@pytest.mark.parametrize(
    ("others", "only", "on"), [((1, 2), 1, 0), ((0, 1), 1, 1), ((255, 1), 255, 0)]
)
def test_a_recording_of_one_polarity_is_read_as_its_neighbours_are(tmp_path, others, only, on):
    zeros = np.zeros(2, int)
    for name, p in (("a", (only, only)), ("b", others)):
        np.savez(tmp_path / name, t=[0, 9], x=zeros, y=zeros, p=np.array(p, np.uint8))
    assert lr.load_data(tmp_path).read(0).p.tolist() == [on, on]


def test_three_polarities_are_refused():
    with pytest.raises(lr.InputError, match=r"polarity takes the values \[0, 1, 2\]"):
        Events.of(dict.fromkeys("txyp", np.arange(3)))


@pytest.mark.parametrize(("unit", "factor"), [("s", 1e-6), ("ms", 1e-3), ("ns", 1000)])
def test_other_units_of_time_need_the_option_and_then_read_right(saved, clean, unit, factor):
    folder = saved(lambda e: {"t": e.t * factor})
    with pytest.raises(lr.InputError, match="--time-unit"):
        frames_for(VGG, folder)
    assert np.array_equal(frames_for(VGG, folder, time_unit=unit), clean)


def test_whole_milliseconds_are_not_taken_for_microseconds(saved, answers):
    folder = saved(lambda e: {"t": e.t // 1000})
    for network in (VGG, summing((2, 34, 34), 300, dt=1e-3), summing((2, 34, 34), 9, dt=1e-4)):
        with pytest.raises(lr.InputError, match="--time-unit"):
            frames_for(network, folder)
    assert answers(folder, time_unit="ms") >= 0.95


@pytest.mark.parametrize(("unit", "factor"), [("ms", 1e-3), ("ns", 1000)])
def test_steps_are_not_counted_in_the_wrong_unit(saved, real, unit, factor):
    recordings = lr.load_data(saved(lambda e: {"t": (e.t * factor).astype(int)}))
    with pytest.raises(lr.InputError, match="--time-unit"):
        recordings.steps_of(1e-3)
    steps = recordings.read_as(Setup(time_unit=unit)).steps_of(1e-3)
    assert steps == pytest.approx(max(events.duration for events in real[0]) / 1000, abs=2)


def test_a_format_that_states_its_units_keeps_them(raw_nmnist, clean):
    frames = frames_for(VGG, raw_nmnist, f":{COUNT}", time_unit="ms", sensor="68x68")
    assert np.array_equal(frames, clean)


@pytest.mark.parametrize("network", [VGG, summing((2, 34, 34), 9, encoder=RateEncoder())])
def test_one_step_is_refused(raw_nmnist, network):
    with pytest.raises(lr.InputError, match="Take more --steps"):
        frames_for(network, raw_nmnist, steps=1)


def joined(recordings, path, gap):
    t = np.concatenate([events.t + round(n * gap * 1e6) for n, events in enumerate(recordings)])
    x, y, p = (np.concatenate([events[axis] for events in recordings]) for axis in (1, 2, 3))
    np.savez(path, t=t, x=x, y=y, p=p)
    return path


@pytest.mark.parametrize(("digits", "gap"), [(20, 1.35), (2, 0.31)])
def test_a_recording_of_several_digits_gets_no_single_answer(real, tmp_path, digits, gap):
    path = joined(real[0][:digits], tmp_path / "long.npz", gap)
    with pytest.raises(lr.InputError, match=r"long.npz: it lasts .* recordings of 0.29 to 0.32 s"):
        frames_for(VGG, path)
    with pytest.raises(lr.InputError, match="events come after 31 steps of 10 ms"):
        frames_for(summing((2, 34, 34), 31, dt=0.01), path)


def test_a_long_recording_stands_out_from_its_neighbours(saved, real):
    folder = saved(lambda e: {})
    joined(real[0], folder / "99.npz", 1.35)
    with pytest.raises(lr.InputError, match=r"99.npz: it lasts 26 s, but others last about 0.3"):
        frames_for(summing((2, 34, 34), 9), folder)


def test_steps_and_dt_together_set_the_length(raw_nmnist):
    with pytest.warns(UserWarning, match="come after 9 steps of 10 ms"):
        frames = frames_for(VGG, raw_nmnist, ":1", steps=9, dt="10ms")
    assert frames.sum() == len(lr.load_data(raw_nmnist).read(0).t)


@needs("torch")
def test_a_trained_network_knows_how_long_its_recordings_last(raw_nmnist, real, tmp_path):
    recipe = load_recipe("vgg7-nmnist", width=0.125, epochs=1)
    lr.train(recipe, lr.load_data(raw_nmnist), tmp_path / "net")
    with pytest.raises(lr.InputError, match=r"trained on recordings of 0.296 to 0.313 s"):
        frames_for(tmp_path / "net", joined(real[0], tmp_path / "long.npz", 1.35))


def test_durations_are_stored_and_leave_the_fingerprint_alone(raw_nmnist, tmp_path):
    shipped = lr.load_network(VGG)
    durations = lr.load_data(raw_nmnist).durations
    assert shipped.durations[0] < durations[0] < durations[1] < shipped.durations[1]
    lr.save_network(replace(shipped, durations=durations), tmp_path)
    assert lr.load_network(tmp_path).durations == durations
    assert replace(shipped, durations=None).fingerprint == shipped.fingerprint


def test_a_doubled_sensor_is_summed_in_blocks(saved, clean, answers):
    folder = saved(lambda e: {"x": 2 * e.x + e.t % 2, "y": 2 * e.y + e.t // 2 % 2})
    assert np.array_equal(frames_for(VGG, folder), clean)
    assert np.array_equal(frames_for(summing((2312,), 9), folder).reshape(clean.shape), clean)
    assert answers(folder) >= 0.95


@pytest.mark.parametrize("write", [np.save, write_gesture])
@pytest.mark.parametrize("shape", [(2, 45, 80), (7200,)])
def test_all_recordings_share_one_sensor_whichever_rows_are_taken(tmp_path, write, shape):
    wide, corner = random_events(0, 1280, 20_000), random_events(1, 40)
    wide["y"] %= 720
    write(tmp_path / "0.npy", corner)
    write(tmp_path / "1.npy", wide)
    expected = [to_frames(Events.of(e, (720, 1280)), (2, 45, 80), 3) for e in (corner, wide)]
    for rows, wanted in ((None, expected), (":1", expected[:1])):
        assert np.array_equal(
            frames_for(summing(shape, 3), tmp_path, rows).ravel(), np.ravel(wanted)
        )


def test_events_that_do_not_show_their_sensor_need_the_option(tmp_path):
    events = random_events(0, 500)
    np.save(path := tmp_path / "a.npy", events)
    with pytest.raises(lr.InputError, match=r"span \d+ x \d+ pixels.* --sensor"):
        frames_for(summing((2, 45, 80), 3), path)
    expected = to_frames(Events.of(events, (720, 1280)), (2, 45, 80), 3)
    assert np.array_equal(frames_for(summing((2, 45, 80), 3), path, sensor="1280x720")[0], expected)


def test_swapped_axes_are_turned_back(saved, clean, answers):
    folder = saved(lambda e: {"x": e.y, "y": e.x})
    assert np.array_equal(frames_for(VGG, folder, swap_xy=True), clean)
    assert answers(folder, swap_xy=True) >= 0.95


@pytest.mark.parametrize(("codes", "inputs", "block"), [(1, 64, 1), (1, 16, 4), (2, 128, 1)])
def test_audio_events_need_no_y(tmp_path, codes, inputs, block):
    events = random_events(0, 64, 2000)
    events["p"] |= codes == 1
    np.savez(tmp_path / "a.npz", **{name: events[name] for name in "txp"})
    lines = (events["x"] + 64 * events["p"] * (codes - 1)) // block
    frames = frames_for(summing((inputs,), 5), tmp_path / "a.npz")
    assert np.array_equal(frames[0].sum(axis=0), np.bincount(lines, minlength=inputs))


def test_shd_is_read_with_its_speakers_as_groups(tmp_path):
    counts = write_shd(path := tmp_path / "shd_test.h5")
    assert np.array_equal(frames_for(summing((700,), 8, dt=0.125), path), counts)
    binned = counts.reshape(6, 8, 140, 5).sum(axis=3)
    assert np.array_equal(frames_for(summing((140,), 8, dt=0.125), path), binned)
    log = lr.ProbeLog.open(lr.record(summing((700,), 8), path, tmp_path / "l.h5").log)
    assert log.labels.tolist() == [0, 1, 2, 0, 1, 2]
    assert log.groups.tolist() == [4, 4, 5, 5, 6, 6]
    assert not lr.load_data(path).training_split
    assert lr.load_data(path.rename(tmp_path / "shd_train.h5")).training_split


def test_other_hdf5_files_are_refused(tmp_path):
    write_shd(path := tmp_path / "a.h5")
    with h5py.File(path, "a") as file:
        del file["spikes/units"]
    with pytest.raises(lr.InputError, match="needs spikes/times and spikes/units"):
        lr.load_data(path)
    write_shd(tmp_path / "b.h5")
    with h5py.File(path, "a") as file:
        file["spikes/units"] = h5py.ExternalLink("b.h5", "spikes/units")
    with pytest.raises(lr.InputError, match="links are not followed"):
        lr.load_data(path)


def test_a_davis_is_read_in_its_own_addresses(tmp_path):
    write_aedat2(tmp_path / "a.aedat", events := random_events(0, 180), "chips.davis.DAVIS240C")
    read = lr.load_data(tmp_path / "a.aedat").read(0)
    assert read.sensor == (180, 240)
    assert all(np.array_equal(getattr(read, field), events[field]) for field in "txyp")


@pytest.mark.parametrize("chip", ["DVS240", "DVXplorer", "Davis208PixelParade", ""])
def test_other_cameras_are_not_read_as_a_dvs128(tmp_path, chip):
    write_aedat2(tmp_path / "a.aedat", random_events(0), chip and f"eu.seebetter.davis.{chip}")
    with pytest.raises(lr.InputError, match=f"from a {chip}," if chip else "not a DVS128's"):
        lr.load_data(tmp_path / "a.aedat").read(0)


def test_aedat_3_is_refused_by_name(tmp_path):
    (tmp_path / "a.aedat").write_bytes(b"#!AER-DAT3.1\r\n#Source 1: DVS128\r\n#!END-HEADER\r\n")
    with pytest.raises(lr.InputError, match=r"it is AEDAT 3.* dvs-gesture:test"):
        lr.load_data(tmp_path / "a.aedat").read(0)
