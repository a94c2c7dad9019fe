"""The Python script and the shell command that reproduce the page's numbers and figure."""

import math
from collections.abc import Sequence

from kofn.core import parsing
from kofn.core.messages import Option
from kofn.distributions.serialization import format_literal
from kofn.engine.summary_options import DEFAULT_LEVEL, SummaryOptions
from kofn.reports.distributions.prior_comparison import has_bayes_table
from kofn.web.state import Analysis, PageState

_FIGURE_PATH = "kofn-figure.png"


def build_python_snippet(state: PageState) -> str:
    """Build a script that prints the numbers, and saves and shows the figure."""
    current, pinned, options = state
    keywords = _format_keywords(options)
    lines = ["import matplotlib.pyplot as plt", "import kofn", ""]
    lines += _build_update_lines("post", "prior", current, options)
    if has_bayes_table(current.posterior):
        lines.append("print(post.table())")
    if pinned:
        lines += ["", *_build_update_lines("pinned", "pinned_prior", pinned, options)]
        if (data := current.posterior.likelihood) == pinned.posterior.likelihood:
            priors_by_label = {"now": "prior, pinned_prior", "pinned": "pinned_prior, prior"}
            lines += [
                f'print("Bayes factor for {label}:", '
                f"kofn.bayes_factor({data.k}, {data.n}, {priors}))"
                for label, priors in priors_by_label.items()
            ]
        arguments = ", ".join(filter(None, ['{"now": post, "pinned": pinned}', keywords]))
        plot_call = f"kofn.overlay({arguments})"
    else:
        plot_call = f"post.plot({keywords})"
    return "\n".join([*lines, "", plot_call, f'plt.savefig("{_FIGURE_PATH}")', "plt.show()"])


def build_command_snippet(state: PageState) -> str:
    """Build one command, or three if the pinned analysis differs in both its data and its prior.

    The terminal omits some of the summary's columns, so each command also saves the summary.
    """
    flags = [option.to_flag() for option in _list_changed_options(state.summary_options)]
    # The pinned analysis is first, since Bayes factors are against the first prior.
    analyses = [analysis for analysis in (state.pinned, state.current) if analysis]
    figure_flags = [*(["--overlay"] if state.pinned else []), "--out", _FIGURE_PATH]
    shares_counts = len(set(map(_format_counts, analyses))) == 1
    shares_prior = len(set(map(_format_prior, analyses))) == 1
    if shares_counts or shares_prior:
        commands = [
            [*_build_update_arguments(analyses), *flags, *figure_flags, "--out kofn-summary.csv"]
        ]
    else:
        commands = [
            [*_build_update_arguments([analysis]), *flags, f"--out kofn-{label}.csv"]
            for label, analysis in zip(("pinned", "now"), analyses, strict=True)
        ]
        posteriors = (
            f'"posterior({_format_prior(analysis)}, {_format_counts(analysis, ", ")})"'
            for analysis in analyses
        )
        commands.append(["prior", *posteriors, *flags, *figure_flags])
    return "\n".join(" ".join(["kofn", *arguments]) for arguments in commands)


def _list_changed_options(options: SummaryOptions) -> list[Option]:
    """Return the summary options whose values are not the defaults."""
    changed = [] if options.level == DEFAULT_LEVEL else [Option("level", options.level)]
    if options.hdi:
        changed.append(Option("hdi", True))
    if (bounds := options.bounds) and math.isfinite(bounds.lower):
        changed.append(Option("at_least" if bounds.includes_lower else "above", bounds.lower))
    if bounds and math.isfinite(bounds.upper):
        changed.append(Option("at_most" if bounds.includes_upper else "below", bounds.upper))
    return changed


def _format_keywords(options: SummaryOptions) -> str:
    return ", ".join(option.to_keyword() for option in _list_changed_options(options))


def _build_update_lines(
    posterior_variable: str, prior_variable: str, analysis: Analysis, options: SummaryOptions
) -> list[str]:
    """Build the Python lines that compute and print one posterior."""
    lines = [
        f'{prior_variable} = kofn.prior("{_format_prior(analysis)}")',
        f"{posterior_variable} = {prior_variable}.update({_format_counts(analysis, ', ')})",
        f"print({posterior_variable})",
        f"print({posterior_variable}.summary({_format_keywords(options)}))",
    ]
    if options.hdi:
        lines.append(f"print({posterior_variable}.hdi({options.level}))")
    return lines


def _build_update_arguments(analyses: Sequence[Analysis]) -> list[str]:
    """Build the counts and priors for `kofn update`, in double quotes as cmd.exe requires."""
    priors = (f'--prior "{_format_prior(analysis)}"' for analysis in analyses)
    arguments = [*dict.fromkeys(map(_format_counts, analyses)), *dict.fromkeys(priors)]
    return [*arguments, "--table"] if has_bayes_table(analyses[-1].posterior) else arguments


def _format_counts(analysis: Analysis, separator: str = "/") -> str:
    data = analysis.posterior.likelihood
    return f"{data.k}{separator}{data.n}"


def _format_prior(analysis: Analysis) -> str:
    """Return prior text that includes the grid, and that can't be taken for a flag."""
    text = analysis.prior_text
    if not analysis.grid_text:
        return f"({text})" if text.startswith("-") else text
    point_count, first, last = parsing.parse_grid(analysis.grid_text)
    ends = "" if (first, last) == (0, 1) else f", {format_literal(first)}, {format_literal(last)}"
    return f"grid({text}, {point_count}{ends})"
