EXAMPLES = ""


def command() -> None:
    raise NotImplementedError
