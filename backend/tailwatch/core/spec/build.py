"""Where a commit's program comes from: a build, or an artifact that was built elsewhere."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from tailwatch.core.image_names import ImageName
from tailwatch.core.quantities import HOUR, MINUTE, SECOND, Duration
from tailwatch.core.spec.references import Kind, Reference, fill, references, referring_to
from tailwatch.core.spec.scripts import InnerPath, Script
from tailwatch.core.spec.section import (
    HeaderValue,
    HttpToken,
    Section,
    ShortName,
    as_list,
    error_at,
    matching,
)

FILE_NAME = r"\w[\w.+@=,-]{0,199}"

_COMMIT_VARIABLES = ("TAILWATCH_COMMIT", "TAILWATCH_SHORT_COMMIT")
_NO_SECRET_IN_ADDRESS = referring_to(Kind.VARIABLE, advice="addresses are logged")

# The shell expands these, so they hold nothing else that it would act on.
Output = Annotated[InnerPath, matching(r"[\w.*?/+@=,-]+", "a path with no spaces; * and ? match")]


def commit_variables(commit: str) -> dict[str, str]:
    return dict(zip(_COMMIT_VARIABLES, (commit, commit[:7]), strict=True))


class Setup(Script):
    timeout: Annotated[Duration, Field(ge=SECOND, le=12 * HOUR)] = 30 * MINUTE


class Build(Setup):
    outputs: Annotated[list[Output], BeforeValidator(as_list), Field(max_length=100)] = Field([])
    caches: Annotated[list[ShortName], BeforeValidator(as_list), Field(max_length=8)] = Field([])

    def variables_from(self, parameters: Mapping[str, str]) -> dict[str, str]:
        """Only the parameters that it names, since each value of those costs a build."""
        named = set(re.findall(r"\bPARAM_\w+", " ".join([self.run, *self.env.values()])))
        variables = {f"PARAM_{name.upper()}": value for name, value in parameters.items()}
        return {name: variables[name] for name in sorted(named & variables.keys())}


class Artifact(Section):
    url: Annotated[str, matching(r"https?://\S.*", "a URL"), _NO_SECRET_IN_ADDRESS] | None = None
    headers: dict[HttpToken, Annotated[HeaderValue, referring_to(Kind.SECRET)]] = Field({})
    upload: bool = False
    image: Annotated[str, _NO_SECRET_IN_ADDRESS] | None = None
    login: Annotated[str, referring_to(Kind.SECRET)] | None = None
    name: Annotated[str, matching(FILE_NAME, "a file's name")] | None = None
    wait: Annotated[Duration, Field(le=24 * HOUR)] = HOUR

    @model_validator(mode="wrap")
    @classmethod
    def _shorthands(cls, value: Any, handler: Any) -> Any:
        if isinstance(value, str):
            value = {"upload": True} if value == "upload" else {"url": value}
        return handler(value)

    @model_validator(mode="after")
    def _one_for_each_commit(self) -> Self:
        if sum(map(bool, (self.url, self.upload, self.image))) != 1:
            raise ValueError("give one of url, upload and image")
        for key, needs in (("headers", "url"), ("login", "image")):
            if getattr(self, key) and not getattr(self, needs):
                raise error_at(key, message=f"goes with {needs}")
        names = {each.name for each in references(self.url or self.image or "")}
        if not self.upload and not (names and names <= set(_COMMIT_VARIABLES)):
            either = " or ".join(str(Reference(Kind.VARIABLE, name)) for name in _COMMIT_VARIABLES)
            message = f"must name the commit with {either}, and takes no other variable"
            raise error_at("url" if self.url else "image", message=message)
        try:
            if self.image:
                ImageName.parse(self.address_for("0" * 40))
        except ValueError as error:
            raise error_at("image", message=str(error)) from None
        return self

    def address_for(self, commit: str) -> str:
        """Empty for an upload."""
        variables = commit_variables(commit)
        return fill(self.url or self.image or "", lambda each: variables[each.name])
