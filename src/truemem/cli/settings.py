"""`truemem config`."""

import click
from click.shell_completion import CompletionItem

from truemem.cli.common import echo_json, json_option, warn
from truemem.cli.display import dim
from truemem.config import OPTIONS, Config, require_option
from truemem.text.addresses import without_password
from truemem.text.display import one_line

_WIDEST = 30


def _keys(context: click.Context, parameter: click.Parameter, incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(option.key, help=option.meaning) for option in OPTIONS if option.key.startswith(incomplete)]


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def config(context: click.Context, as_json: bool) -> None:
    """Show the settings in force, and where each comes from.

    \b
    Examples:
      truemem config
      truemem config set maxMemories 30
    """
    if context.invoked_subcommand:
        return
    current = Config()
    for problem in current.problems:
        warn(problem)
    values = {option.key: getattr(current.settings, option.field) for option in OPTIONS}
    values["remote"] = without_password(values["remote"])
    if as_json:
        echo_json({key: {"value": value, "source": current.sources[key]} for key, value in values.items()})
        return
    width = min(_WIDEST, max(len(str(value)) for value in values.values()))
    for key, value in values.items():
        click.echo(f"{key:<18} {one_line(str(value)):<{width}}  {dim(current.sources[key])}")
    click.echo(dim(f"\nThe file is {one_line(str(current.file))}"))


@config.command("set")
@click.argument("key", shell_complete=_keys)
@click.argument("value")
def set_value(key: str, value: str) -> None:
    """Write one setting to config.jsonc, keeping its comments. It applies at once.

    \b
    Example:
      truemem config set embeddingsEnabled 1
    """
    current, option = Config(), require_option(key)
    current.set(option, value)
    source = current.sources[option.key]
    if source == option.variable:
        warn(f"saved, but {source} is set and takes precedence")
    else:
        click.echo(f"{option.key} is now {one_line(str(getattr(current.settings, option.field))) or 'empty'}")
