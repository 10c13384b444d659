"""The list of subcommands."""

from typer import Typer

from lava_reject.cli import network_commands, policy_commands

app = Typer(
    help="A reject option for spiking neural networks: answer, wait or reject.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


for command in (
    policy_commands.demo,
    network_commands.record,
    policy_commands.compare,
    policy_commands.calibrate,
    policy_commands.chain,
    policy_commands.evaluate,
    policy_commands.drift,
    policy_commands.explain,
    policy_commands.run,
    network_commands.check,
    network_commands.train,
    policy_commands.reproduce,
):
    app.command()(command)
