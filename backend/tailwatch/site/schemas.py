"""What the API's request bodies have in common."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


def _storable(text: str) -> str:
    if "\0" in text or text != text.encode(errors="replace").decode():
        raise ValueError("holds a character that is not text")
    return text


Text = Annotated[str, AfterValidator(_storable)]


class Body(BaseModel):
    """A misspelt key is an error, not a setting that silently does nothing."""

    model_config = ConfigDict(extra="forbid")
