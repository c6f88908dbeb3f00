"""The commands of docs/feeds.md that need a database."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "feeds.md"

CREATE_SLOT, COPY_TABLE, PIN_SETTINGS, RECEIVE, INGEST = re.findall(r"```bash\n(.*?)```", PAGE.read_text(), re.DOTALL)
