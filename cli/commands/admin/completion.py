import click
from click.shell_completion import get_completion_class

from xm.cli.command import Command, Invocation


@click.command(cls=Command)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(cli: Invocation, shell: str) -> None:
    """Print a tab-completion script for bash, zsh or fish.

    xm completion bash > ~/.local/share/bash-completion/completions/xm
    xm completion zsh > ~/.zfunc/_xm
    xm completion fish > ~/.config/fish/completions/xm.fish
    """
    kind = get_completion_class(shell)
    assert kind is not None
    script = kind(completion, {}, "xm", "_XM_COMPLETE").source()
    cli.show({"shell": shell, "script": script}, lambda result: result["script"].rstrip())
