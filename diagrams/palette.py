"""The colours of every picture and page. Pictures are drawn in the light ones, and a style sheet swaps in the dark."""

_COLOURS = {
    "paper": ("#ffffff", "#0d1117"),
    "panel": ("#f3f5f8", "#181e27"),
    "rule": ("#d3d9e0", "#343c47"),
    "ink": ("#1c2430", "#e6edf3"),
    "faint": ("#646e7b", "#949eaa"),
    "blue": ("#1a5fb4", "#79b4ff"),
    "blue_wash": ("#dceafc", "#17304f"),
    "green": ("#17703a", "#62d085"),
    "green_wash": ("#d9f2e1", "#143524"),
    "amber": ("#8f5700", "#eab54f"),
    "amber_wash": ("#fdeec8", "#3b2d0f"),
    "red": ("#c01c28", "#ff8f88"),
    "red_wash": ("#fde4e4", "#45191c"),
}

LIGHT = {name: light for name, (light, _) in _COLOURS.items()}
DARK = {name: dark for name, (_, dark) in _COLOURS.items()}

PICTURES_IN_THE_DARK = "@media screen and (prefers-color-scheme: dark) {{{}}}".format(
    "".join(
        f"[{paint}='{light}']{{{paint}:{dark}}}" for light, dark in _COLOURS.values() for paint in ("fill", "stroke")
    )
)
