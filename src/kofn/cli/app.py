"""The `kofn` command: its parser, its error handling and its exit status."""

import shlex
from importlib import import_module
lazy import traceback

from cyclopts import App, CycloptsError, Group, Parameter, UnknownCommandError, UnknownOptionError

import kofn
from kofn.cli import shorthand, streams
from kofn.cli.diagnostics import Invocation
from kofn.cli.output import CommandOutput
from kofn.core.errors import DiagnosticError, InputError
from kofn.core.messages import find_closest, quote_value, suggest_closest

_HELP = """k of n trials succeeded; what is the true rate?

```
kofn 7/10
kofn 7/10 --prior "beta(10,10)" --above 0.5 --out seeds.png
kofn estimate lots.xlsx --successes germinated --trials sown --by lot
kofn compare control=8502/44700 new=8279/45489
kofn plan --baseline-rate 10% --rate 11%
```

`kofn K/N` is short for `kofn update K/N`. Each command has its own `--help`.
"""
_HELP_ADVICE = "For options and examples, add --help."

_COMMANDS_BY_SECTION = frozendict(
    {
        "Learn from counts that you type": ("update", "prior", "likelihood", "binomial", "explore"),
        "Analyse a file, or compare arms": ("estimate", "compare", "shrink"),
        "Before you collect data": ("plan",),
    }
)
COMMANDS = tuple(name for names in _COMMANDS_BY_SECTION.values() for name in names)
"""Each has a module in `commands/`, whose function `run_<name>` implements it."""

_REFUSED_STATUS = 2
_INTERNAL_ERROR_STATUS = 70  # EX_SOFTWARE; Python's own status, 1, is reserved for verdicts


def run_command(typed_arguments: list[str]) -> int:
    """Run the command in `typed_arguments`, print its result or its error, and return a status."""
    streams.configure_streams()
    try:
        return _run_or_refuse(typed_arguments)
    except SystemExit as request:  # rich exits with 1 if the pipe closes under --help
        if request.code != 1:
            raise
        return _REFUSED_STATUS
    except KeyboardInterrupt:
        raise
    except BaseException:  # a Rust panic in Polars is not an `Exception`
        streams.write_error(traceback.format_exc().rstrip())
        return _INTERNAL_ERROR_STATUS


def build_parser(typed_arguments: list[str]) -> App:
    """Build the parser. If the arguments select a command, no other command is imported."""
    parser = App(
        name="kofn",
        help=_HELP,
        version=kofn.__version__,
        default_parameter=Parameter(
            negative=(), json_list=False, json_dict=False, show_default=False
        ),
    )
    selected = _get_command_name(shorthand.insert_command(typed_arguments))
    for section_index, (section, names) in enumerate(_COMMANDS_BY_SECTION.items()):
        group = Group(section, sort_key=section_index)
        for index, name in enumerate(names):
            if selected in (None, name):
                function = getattr(import_module(f"kofn.cli.commands.{name}"), f"run_{name}")
                parser.command(function, name=name, group=group, sort_key=index)
    help_group = Group("Help", sort_key=len(_COMMANDS_BY_SECTION))
    parser["--help"].group = parser["--version"].group = help_group
    return parser


def _run_or_refuse(typed_arguments: list[str]) -> int:
    parser, arguments = build_parser(typed_arguments), shorthand.insert_command(typed_arguments)
    name = _get_command_name(arguments)
    invocation = Invocation(arguments, parser[name] if name else parser, COMMANDS)
    if arguments != typed_arguments and name != "update":
        streams.write_error(f"Running: {shlex.join(['kofn', *arguments])}")
    try:
        with invocation.write_warnings_as_notes():
            with streams.guard_standard_output():
                output = _call_command(parser, invocation)
            if isinstance(output, CommandOutput):
                return output.write(invocation, typed_arguments)
            return 0
    except DiagnosticError as error:
        invocation.write_refusal(error.diagnostics)
        return _REFUSED_STATUS


def _call_command(parser: App, invocation: Invocation) -> object:
    """Parse the arguments and call the command. Parser errors are raised as `InputError`."""
    arguments = invocation.arguments
    shorthand.check_command_input(arguments)
    shorthand.check_plan_threshold(arguments)
    try:
        command, bound, _ = parser.parse_args(arguments, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise _convert_parser_error(error, invocation) from None
    # Data may start with a hyphen, as "-" and "-1/10" do, so they absorb a mistyped option.
    for value in bound.args:
        if isinstance(value, str) and value.startswith("--"):
            raise _make_unknown_option_error(value, invocation)
    return command(*bound.args, **bound.kwargs)


def _convert_parser_error(error: CycloptsError, invocation: Invocation) -> InputError:
    if isinstance(error.__cause__, InputError):  # from an option's converter
        return error.__cause__
    if isinstance(error, UnknownOptionError):
        return _make_unknown_option_error(error.token.keyword or error.token.value, invocation)
    if isinstance(error, UnknownCommandError):
        name = invocation.arguments[0]
        return InputError(
            "unknown-command",
            f"There is no command {quote_value(name)}.{suggest_closest(name, COMMANDS)} "
            f"Counts are written as in `kofn 7/10`. {_HELP_ADVICE}",
            values=[name],
        )
    error.verbose = False
    return InputError("invalid-arguments", f"{error}\n{_HELP_ADVICE}")


def _make_unknown_option_error(argument: str, invocation: Invocation) -> InputError:
    flag = argument.partition("=")[0]
    # The hyphens that all flags share would make any two look similar.
    closest = find_closest(flag.lstrip("-"), (known.lstrip("-") for known in invocation.flags))
    suggestion = f" Did you mean --{closest}?" if closest else ""
    message = f"There is no option {quote_value(flag)}.{suggestion} {_HELP_ADVICE}"
    return InputError("unknown-option", message, values=[flag])


def _get_command_name(arguments: list[str]) -> str | None:
    return arguments[0] if arguments and arguments[0] in COMMANDS else None
