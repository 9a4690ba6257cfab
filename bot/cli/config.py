"""`ci-triage config`."""

import json
from typing import BinaryIO

import click

from bot.config import CONFIG_PATH, MAX_BYTES, Config, ConfigError, parse_config


@click.command("config")
@click.argument("file", type=click.File("rb", lazy=True), required=False)
@click.option("--schema", is_flag=True, help="Print the JSON Schema instead.")
def command(file: BinaryIO | None, schema: bool) -> None:
    """Check a config file (by default .github/ci-triage.yml) and print the settings that it gives."""
    if schema:
        click.echo(json.dumps(Config.model_json_schema(), indent=2))
        return
    with file or click.open_file(CONFIG_PATH, "rb", lazy=True) as source:
        try:
            config = parse_config(source.read(MAX_BYTES + 1))
        except ConfigError as error:
            printable = (
                line.encode("unicode_escape").decode() if not line.isprintable() else line
                for line in str(error).split("\n")
            )
            raise click.ClickException("\n".join([f"{source.name} is not valid:", *printable])) from None
    click.echo("The config is valid.")
    for key, value in config.model_dump(mode="json").items():
        click.echo(f"  {key}: {json.dumps([rule['id'] for rule in value] if key == 'rules' else value)}")
