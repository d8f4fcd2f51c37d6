"""How a route answers with a page."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from fleetwhy_explainer.web.access import may_contribute, reader
from fleetwhy_explainer.web.site import Here
from fleetwhy_runtime.tokens import Holder

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass
class Frame:
    """Renders a template that extends `served.html`, which also gets `request`, `holder` and what that may do."""

    request: Request
    site: Here
    holder: Annotated[Holder | None, Depends(reader)]

    def __call__(self, template: str, status: int = 200, **values: object) -> HTMLResponse:
        may = {"may_add": may_contribute(self.holder), "may_decide": self.holder and self.holder.role == "approver"}
        page = self.site.templates.get_template(template)
        text = page.render(values, request=self.request, holder=self.holder, **may)
        return HTMLResponse(text, status, _HEADERS)


Page = Annotated[Frame, Depends()]
"""For routes that any reader may see. One that is open to all makes its own `Frame(request, site, None)`."""
