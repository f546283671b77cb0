from dashboard.cli.terminal import WIDEST, say_table


def test_one_long_cell_does_not_widen_every_row(capsys):
    say_table([("a", "done"), ("b" * 500, "stuck")])

    assert capsys.readouterr().out.splitlines() == [f"{'a':{WIDEST}}  done", f"{'b' * 500}  stuck"]
