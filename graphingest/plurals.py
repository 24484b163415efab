"""Numbers with their nouns, for messages."""


def counted(number: int, noun: str, plural: str = "") -> str:
    """3 tables"""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
