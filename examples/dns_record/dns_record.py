"""An async operator: each Record is kept in an outside HTTP service, and removed from it with the Record."""

from collections.abc import AsyncIterator

from aiohttp import ClientSession
from pydantic import BaseModel, Field, SecretStr

from wireloom import App, AsyncContext, Condition, Key, Model, Resource, TerminalError


class RecordSpec(Model):
    address: str


class RecordStatus(Model):
    conditions: list[Condition] = Field(default_factory=list)


class Record(Resource, api_version="example.com/v1"):
    spec: RecordSpec
    status: RecordStatus = RecordStatus()


class Settings(BaseModel):
    dns_url: str
    """Where the service is, as in https://dns.example.com."""
    dns_token: SecretStr


def app(settings: Settings) -> App:
    app = App()

    @app.dependency
    async def dns() -> AsyncIterator[ClientSession]:
        headers = {"Authorization": f"Bearer {settings.dns_token.get_secret_value()}"}
        async with ClientSession(settings.dns_url, headers=headers) as session:
            yield session

    async def send(ctx: AsyncContext, method: str, key: Key, body: object = None) -> None:
        if ctx.read_only:  # `wireloom plan` withholds only the writes to Kubernetes.
            return
        session = await ctx.use(dns)
        await ctx.throttle("dns", per_second=5)
        async with session.request(method, f"/records/{key}", json=body) as reply:
            if reply.status == 422:
                raise TerminalError(f"the DNS service refuses the record: {await reply.text()}")
            if (method, reply.status) != ("DELETE", 404):
                reply.raise_for_status()

    # The service cannot be watched, so the resync is what undoes an edit that is made there.
    @app.controller(Record, generation_only=True, resync=600)
    async def record(ctx: AsyncContext, key: Key) -> None:
        if obj := await ctx.get(Record, key):
            await send(ctx, "PUT", key, {"address": obj.spec.address})
            await ctx.patch_status(obj, conditions=[Condition(type="Ready", status=True, reason="Published")])

    @record.finalizer("example.com/unpublish")
    async def unpublish(ctx: AsyncContext, key: Key) -> None:
        await send(ctx, "DELETE", key)

    return app
