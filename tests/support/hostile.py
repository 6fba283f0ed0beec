"""Names and values that would be markup if they were not kept as text."""

HOSTILE_TEXTS = (
    "@eve #1 https://eve.example [eve](https://eve.example) ![eve](x)",
    "<b>eve</b><img src=x><!-- eve",
    "` @eve `",
    "``@eve",
    "a\n```\n@eve\n```\n# eve",
    "a\r~~~\r\n> @eve\u2028\n/close\n",
    "`" * 300 + "\n" + "`" * 300 + " @eve",
    "| @eve | b |\n|---|---|\n\\",
    "$`@eve`$ *@eve* \\` @eve",
    " ",
)
