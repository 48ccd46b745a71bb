"""Reading a report as its reader sees it."""

from base64 import b64decode
from html.parser import HTMLParser
from io import BytesIO

from matplotlib.image import imread


class Page(HTMLParser):
    """A report's text, tags, table rows, and pictures by name."""

    def __init__(self, path):
        super().__init__()
        self.text, self.tags, self.rows, self.pictures, self.links = "", [], [], {}, []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        values = dict(attributes)
        self.tags.append(tag)
        self.links += [values[key] for key in ("src", "href") if key in values]
        if tag == "img":
            self.pictures[values["alt"]] = imread(BytesIO(b64decode(values["src"].split(",")[1])))
        elif tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        if self.lasttag != "style":
            self.text += data
        if self.lasttag in ("td", "th") and data.strip():
            self.rows[-1].append(data.strip())

    def row(self, first):
        return next(row[1:] for row in self.rows if row[:1] == [first])
