"""`ci-triage rules`."""

import sys
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import click

from bot.classify.scan import Rule, built_in
from bot.cli.config import read_config
from bot.model import RuleChoices
from bot.text import printable

config_option = click.option(
    "--config", type=click.File("rb"), help="A repository's ci-triage.yml, whose rules and disabled rules apply."
)


def read_choices(config: BinaryIO | None) -> RuleChoices:
    return read_config(config).rule_choices if config else RuleChoices()


@click.command("rules")
@click.argument("words", metavar="[WORD]...", nargs=-1)
@config_option
@click.option("--test", "tests", is_flag=True, help="Test rules against their examples: those of --config, if given.")
@click.option("--match", "line", metavar="LINE", help="List only the rules that match this line of a log.")
def command(words: tuple[str, ...], config: BinaryIO | None, tests: bool, line: str | None) -> None:
    """List the rules, or test them.

    A WORD keeps the rules whose id, verdict, category or summary contains it. A whole id shows that rule in full.
    """
    from bot.classify.scan.custom import as_rule

    choices = read_choices(config)
    added = [as_rule(rule) for rule in choices.added]
    rules = added if tests and config else [*added, *(rule for rule in built_in().rules if rule.verdict or tests)]
    rules = [rule for rule in rules if all(word.lower() in " ".join(_columns(rule)).lower() for word in words)]
    rules = [rule for rule in rules if line is None or rule.matches(line)]
    if not rules:
        raise click.ClickException("No rule matches." if words or line is not None else "The config has no rules.")
    if tests:
        sys.exit(0 if _test(rules) else 1)
    named = [rule for rule in rules if rule.id in words]
    for text in _details(named[0]) if named else _table(rules, choices.disabled):
        click.echo(text)


def _columns(rule: Rule) -> tuple[str, ...]:
    return rule.id, rule.verdict or "", rule.category or "", rule.role, rule.summary


def _table(rules: Sequence[Rule], disabled: frozenset[str]) -> Iterator[str]:
    ordered = sorted(rules, key=lambda rule: (not rule.is_custom, rule.verdict, rule.category))
    rows = [("RULE", "VERDICT", "CATEGORY", "ROLE", "SUMMARY"), *map(_columns, ordered)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for index, row in enumerate(rows):
        text = printable("  ".join(map(str.ljust, row, widths)).rstrip())
        yield click.style(f"{text} (disabled)", dim=True) if row[0] in disabled else click.style(text, bold=not index)


def _details(rule: Rule) -> Iterator[str]:
    yield click.style(printable(f"{rule.id}: {rule.summary}"), bold=True)
    yield f"{rule.verdict} / {rule.category}, role {rule.role}, weight {rule.weight}"
    for title, texts in (
        ("Patterns", rule.patterns),
        ("Matches", rule.examples),
        ("Does not match", rule.counterexamples),
    ):
        if texts:
            yield click.style(f"\n{title}", bold=True)
            yield from (f"  {printable(text)}" for text in texts)


def _test(rules: Sequence[Rule]) -> bool:
    failed = 0
    for rule in rules:
        problems = rule.failed_examples() if rule.examples else ["it has no example to test"]
        failed += bool(problems)
        mark = click.style("FAILED", fg="red") if problems else click.style("ok    ", fg="green")
        click.echo(
            f"{mark} {printable(rule.id)}: {len(rule.examples)} must match, {len(rule.counterexamples)} must not"
        )
        for problem in problems:
            click.echo(f"         {printable(problem)}")
    click.echo(f"{len(rules) - failed} passed, {failed} failed")
    return not failed
