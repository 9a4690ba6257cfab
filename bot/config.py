"""A repository's optional `.github/ci-triage.yml`."""

from dataclasses import fields
from difflib import get_close_matches
from functools import lru_cache
from json import detect_encoding
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from bot.classify import rule_ids
from bot.classify.scan import custom
from bot.model import CustomRule, Name, RuleChoices, Sentence

CONFIG_PATH = ".github/ci-triage.yml"
MAX_BYTES = 100_000
MAX_DEPTH = 20
MAX_ALIASES = 20

Model = TypeVar("Model", bound=BaseModel)


class ConfigError(ValueError):
    """Its text names the line and key of each mistake."""

    def note(self, fallback: str) -> Sentence:
        first = str(self).partition("\n")[0]
        return f"`{CONFIG_PATH}` is not valid, so {fallback}: ", Name(first)


def _usable(rule: CustomRule) -> CustomRule:
    if problems := custom.problems(rule):
        raise ValueError("; ".join(problems))
    return rule


def _built_in(rule_id: str) -> str:
    if rule_id not in rule_ids():
        raise ValueError(f"no built-in rule is called {rule_id!r}{_suggestion(rule_id, sorted(rule_ids()))}")
    return rule_id


Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=50)]

# One glob needs no list around it. It is never split at commas, which the names of matrix jobs are full of.
Globs = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=str | list[str]),
]


class Config(BaseModel):
    """ci-triage's settings for one repository."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, title="ci-triage.yml")

    auto_retest: bool = False
    """Rerun infrastructure faults without being asked."""
    auto_retest_flaky: bool = False
    """Rerun likely flaky tests without being asked."""
    auto_retest_limit: int = Field(default=1, ge=0, le=5)
    """Automatic reruns for each job and commit."""
    author_retest_limit: int = Field(default=3, ge=0, le=50)
    """Retests for each commit by a pull request's author who lacks triage access."""
    retest_label: Label = "retest"
    """The label that a person adds to ask for a retest."""
    external_retest: bool = False
    """An outside tester consumes the retest label: the bot only adds it."""
    autotester_accounts: tuple[Annotated[str, AfterValidator(lambda login: login.strip().removeprefix("@"))], ...] = ()
    """The accounts whose comments are read as Sandia's AutoTester's."""
    easybuild: bool | None = None
    """Read EasyBuild test reports. By default, if the repository's name has easybuild, easyconfig or easyblock."""
    test_reports: Globs | None = None
    """Globs for the artifacts that hold test reports. By default, small ones named for tests, results or JUnit."""
    ignore_jobs: Globs = ()
    """Globs for the jobs that never count."""
    merge_check: Globs = ()
    """Globs for the jobs that must have run. Where this is set, the bot keeps a check named ci-triage."""
    merge_check_if_run: Globs = ()
    """Globs for the jobs that must pass if they run. Where this is set, the bot keeps that check too."""
    alert_issues: bool = False
    """Open an issue for each sick machine, outage, broken base branch and failing nightly run."""
    rules: tuple[Annotated[CustomRule, AfterValidator(_usable)], ...] = Field(default=(), max_length=custom.MAX_RULES)
    """The repository's own rules."""
    disabled_rules: tuple[Annotated[str, AfterValidator(_built_in)], ...] = ()
    """The ids of built-in rules to turn off."""

    @property
    def checked_jobs(self) -> tuple[str, ...]:
        """The globs of the merge check, which is kept only if there are any."""
        return self.merge_check + self.merge_check_if_run

    @property
    def rule_choices(self) -> RuleChoices:
        return RuleChoices(self.rules, frozenset(self.disabled_rules))


def parse_config(text: str | bytes) -> Config:
    return parse_yaml(Config, text)


def parse_yaml(model: type[Model], text: str | bytes) -> Model:
    """Bytes may be UTF-8 or UTF-16, as YAML allows."""
    document = _load(text)
    if document is None:
        document = {}
    if not isinstance(document, dict):
        raise ConfigError("line 1: expected `key: value` lines")
    try:
        # A key whose entries are all commented out is null, and means its default.
        return model.model_validate({key: value for key, value in document.items() if value is not None})
    except ValidationError as invalid:
        mistakes = [error for error in invalid.errors() if error["type"] != "too_short"]
        raise ConfigError("\n".join(_describe(error, document, model) for error in mistakes)) from None


def _load(text: str | bytes) -> Any:
    if len(text) > MAX_BYTES:
        raise ConfigError(f"the file is larger than {MAX_BYTES:,} bytes")
    try:
        text = text.decode(detect_encoding(text)) if isinstance(text, bytes) else text
        text = text.replace("\u00a0", " ")  # as in text that was copied from a web page
        _refuse_bombs(text)
        return YAML().load(text)
    except MarkedYAMLError as error:
        hint = " (a glob that starts with * needs quotes)" if "alias" in f"{error.context} {error.problem}" else ""
        raise ConfigError(f"line {error.problem_mark.line + 1}: {error.problem}{hint}") from None
    except ConfigError:
        raise
    except Exception as error:  # ruamel lets all kinds through for a value that does not fit its tag
        raise ConfigError(f"not valid YAML: {' '.join(str(error).splitlines()[:1])}") from None


def _refuse_bombs(text: str) -> None:
    depth = aliases = 0
    for event in YAML().parse(text):
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        aliases += isinstance(event, AliasEvent)
        if depth > MAX_DEPTH or aliases > MAX_ALIASES:
            limits = f"more than {MAX_DEPTH} levels of nesting or {MAX_ALIASES} aliases"
            raise ConfigError(f"line {event.start_mark.line + 1}: {limits}")


def _describe(error: ErrorDetails, document: Any, model: type[BaseModel]) -> str:
    path = error["loc"]
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
    match error["type"]:
        case "extra_forbidden" | "unexpected_keyword_argument":
            known = model.model_fields if len(path) == 1 else [field.name for field in fields(CustomRule)]
            message = "unknown key" + _suggestion(str(path[-1]), list(known))
        case "tuple_type":
            message = "Input should be a list"
        case "dataclass_type":
            message = "Input should be `key: value` lines"
        case _:
            message = error["msg"].removeprefix("Value error, ")
    return f"line {_line_of(path, document)}: {key}: {message}" if key else message


def _suggestion(word: str, known: list[str]) -> str:
    return "".join(f" (did you mean {match!r}?)" for match in get_close_matches(word, known, n=1))


def _line_of(path: tuple[int | str, ...], node: Any) -> int:
    """The line of the deepest part of `path` that the file holds."""
    line = 0
    for step in path:
        if not isinstance(node, CommentedMap | CommentedSeq) or step not in (node.lc.data or ()):
            break
        line, node = node.lc.data[step][0], node[step]
    return line + 1


@lru_cache(1000)
def revive(text: str | None) -> Config | None:
    try:
        return Config.model_validate_json(text) if text not in (None, "{}") else None
    except ValidationError:  # it turns off a rule that this release no longer has
        return None
