"""Help that shows a positional argument by its name alone, where Typer would add its Python type."""

from typing import Any

from typer.core import TyperCommand


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        for kind in ("argument", "option"):
            rows = [
                (each.metavar, record[1]) if kind == "argument" else record
                for each in self.get_params(ctx)
                if each.param_type_name == kind and (record := each.get_help_record(ctx))
            ]
            if rows:
                with formatter.section(f"{kind.title()}s"):
                    formatter.write_dl(rows)
