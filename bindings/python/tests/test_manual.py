"""The Python blocks of each page run, in order, in a folder with penguins_raw.csv."""

import re
import shutil


def test_the_examples_run(root, penguins_csv, tmp_path, monkeypatch):
    shutil.copy(penguins_csv, tmp_path)
    monkeypatch.chdir(tmp_path)
    tested = set()
    for page in [root / "README.md", *root.glob("docs/*.md")]:
        text, names = page.read_text(encoding="utf-8"), {}
        for block in re.finditer(r"(?ms)^```python\n(.*?)^```", text):
            # The blank lines make a traceback point into the page.
            code = "\n" * text.count("\n", 0, block.start(1)) + block[1]
            exec(compile(code, page, "exec"), names)  # noqa: S102
            tested.add(page.name)
    assert "python.md" in tested
    assert {"penguins.bspn", "filled.csv", "synthetic.csv"} <= {file.name for file in tmp_path.iterdir()}
