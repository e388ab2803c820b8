import click

from xm.cli.command import Command, Invocation


@click.command(cls=Command)
@click.argument("step", type=click.Choice(["start", "prompt", "edited", "capture"]), metavar="STEP")
@click.argument("client", type=click.Choice(["claude-code", "codex", "gemini", "opencode"]), metavar="CLIENT")
def hook(cli: Invocation, step: str, client: str) -> None:
    """Recall or capture memories when a coding client calls.

    'xm setup' tells a client to run this, and the client sends its event on standard input.
    The steps are start, prompt, edited and capture.

    xm hook start claude-code
    """
    from xm.cli.hooks.running import run_hook  # only here: it would slow 'xm --help' down

    run_hook(cli, step, client)
