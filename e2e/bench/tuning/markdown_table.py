"""Results as the manual has them."""


def print_table(title: str, columns: list[str], rows: list[list]) -> None:
    print(f"\n{title}\n")
    for row in [columns, ["---"] * len(columns), *rows]:
        print(
            "| " + " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )


def print_targets(*targets: tuple[bool, str, str]) -> None:
    """Each is whether it is met, what it asks, and what was found."""
    print()
    for is_met, target, found in targets:
        print(f"{'met' if is_met else 'MISSED'}: {target} ({found})", flush=True)
