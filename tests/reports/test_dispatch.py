"""Which modules load when a result is shown."""

import subprocess
import sys


def get_loaded_modules(code):
    """Run `code` in a new interpreter, and return the names in its `sys.modules`."""
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(process.stderr.split())


def test_repr_loads_only_the_builder_of_its_class():
    modules = get_loaded_modules("import kofn; repr(kofn.Uniform().update(7, 10).report())")
    assert "kofn.reports.distributions.report" in modules
    other_builders = "kofn.reports.comparisons.", "kofn.reports.groups.", "kofn.reports.plans."
    assert not [name for name in modules if name.startswith(other_builders)]


def test_update_command_loads_no_dispatch_comparisons_or_planning():
    modules = get_loaded_modules("from kofn.cli import main; assert main(['7/10']) == 0")
    prefixes = "kofn.reports.dispatch", "kofn.inference.comparisons", "kofn.planning"
    assert not [name for name in modules if name.startswith(prefixes)]
