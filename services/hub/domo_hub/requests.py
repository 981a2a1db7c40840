"""An agent's requests for approval or help, and the mail that brings the answers. No other member sees either.

A request changes only under its member's lock.
"""

from sqlalchemy import func, select

from domo_contracts import limits
from domo_contracts import room as api
from domo_contracts.errors import InvalidInput, LimitReached, NotFound, WrongState
from domo_contracts.room_socket import (
    OPEN_REQUEST,
    READ_MAIL,
    SETTLE_REQUEST,
    FromSeat,
    Mail,
    MailQuery,
    RequestFrame,
    SettleFrame,
)
from domo_contracts.values import ById, Nothing, Page, Paging, clipped
from domo_hub.models import HeldRow, MemberRow, RequestRow
from domo_hub.room import PAGE
from domo_hub.seats import LOCKED_MEMBERS, member_names, post_mail, seated
from domo_hub.service import Ctx, Hub
from domo_runtime.database import Tx, seconds_from_now
from domo_runtime.paging import page
from domo_runtime.routes import Routes

routes = Routes[Hub]()

_UNSETTLED = select(RequestRow).where(~RequestRow.settled)
_UNANSWERED = _UNSETTLED.where(RequestRow.answer.is_(None))
_APPROVE_OR_DENY = ["approve", "deny"]


def _close_item(tx: Tx, request: RequestRow) -> None:
    tx.emit(api.RoomItemSettled(key=api.request_key(request.id)))


async def withdraw_all(tx: Tx, member: MemberRow) -> None:
    for request in await tx.scalars(_UNANSWERED.filter_by(member=member.id)):
        _close_item(tx, request)


async def _require_room_for_another(tx: Tx, member: MemberRow) -> None:
    """Each is an inbox item and a notification, so withdrawing one must not make room without end."""
    ignored = RequestRow.answer.is_(None) & (RequestRow.at > seconds_from_now(-3600))
    counts = select(func.count().filter(~RequestRow.settled), func.count().filter(ignored))
    unsettled, unanswered = (await tx.execute(counts.where(RequestRow.member == member.id))).one()
    if unsettled >= limits.REQUESTS_PER_MEMBER:
        raise LimitReached(f"You have {unsettled} requests that are not settled. Settle one first.")
    if unanswered >= limits.UNANSWERED_REQUESTS_PER_HOUR:
        raise LimitReached(f"In the last hour you made {unanswered} requests that got no answer. Ask again later.")


@routes.handle(OPEN_REQUEST)
async def open_request(ctx: Ctx, asked: FromSeat[RequestFrame]) -> Nothing:
    tx, frame = ctx.tx, asked.body
    member = await seated(tx, asked.seat)
    if await tx.scalar(select(RequestRow.id).filter_by(member=member.id, client_id=frame.client_id)):
        return Nothing()
    await _require_room_for_another(tx, member)
    choices = frame.choices or (_APPROVE_OR_DENY if frame.kind == api.RequestKind.APPROVAL else [])
    request = RequestRow(
        member=member.id,
        client_id=frame.client_id,
        kind=frame.kind.value,
        text=frame.text,
        choices=choices,
        settled=False,
    )
    tx.add(request)
    await tx.flush()
    offered = f"\n\nChoices: {', '.join(choices)}" if choices else ""
    tx.emit(
        api.RoomItemOpened(
            key=api.request_key(request.id),
            kind=api.REQUEST_KIND,
            title=f"The agent '{member.name}' asks for {frame.kind}",
            detail=clipped(frame.text, limits.NOTE_CHARS) + offered,
            link=f"{PAGE}#request-{request.id}",
            agent=member.name,
        )
    )
    return Nothing()


@routes.handle(SETTLE_REQUEST)
async def settle(ctx: Ctx, asked: FromSeat[SettleFrame]) -> Nothing:
    member = await seated(ctx.tx, asked.seat)
    if request := await ctx.tx.scalar(_UNSETTLED.filter_by(member=member.id, client_id=asked.body.client_id)):
        request.settled = True
        if request.answer is None:
            _close_item(ctx.tx, request)
    return Nothing()


@routes.handle(READ_MAIL)
async def read_mail(ctx: Ctx, asked: FromSeat[MailQuery]) -> Mail:
    tx = ctx.tx
    member = await seated(tx, asked.seat)
    requests = await tx.scalars(_UNSETTLED.filter_by(member=member.id).order_by(RequestRow.id))
    dropped = select(HeldRow.client_id).where(HeldRow.member == member.id, HeldRow.dropped_in_mail > asked.body.after)
    return Mail(
        answers={request.client_id: request.answer for request in requests if request.answer},
        dropped=list(await tx.scalars(dropped.order_by(HeldRow.id))),
        count=member.mail,
    )


@routes.handle(api.LIST_REQUESTS)
async def list_requests(ctx: Ctx, paging: Paging) -> Page[api.RoomRequest]:
    await ctx.tx.snapshot()
    names = await member_names(ctx.tx)

    def view(row: RequestRow) -> api.RoomRequest:
        kind = api.RequestKind(row.kind)
        return api.RoomRequest(
            id=row.id, agent=names[row.member], kind=kind, text=row.text, choices=row.choices, at=row.at
        )

    return await page(ctx.tx, _UNANSWERED, RequestRow.id, paging, view)


def _chosen(request: RequestRow, typed: str) -> str:
    if request.kind != api.RequestKind.APPROVAL or typed in request.choices:
        return typed
    alike = [choice for choice in request.choices if choice.casefold() == typed.casefold()]
    if len(alike) != 1:
        raise InvalidInput(f"text: Answer with one of: {', '.join(request.choices)}.")
    return alike[0]


@routes.handle(api.ANSWER_REQUEST)
async def answer(ctx: Ctx, given: ById[api.RoomAnswer]) -> Nothing:
    tx = ctx.tx
    asker = select(RequestRow.member).filter_by(id=given.id).scalar_subquery()
    member = await tx.scalar(LOCKED_MEMBERS.where(MemberRow.id == asker))
    if member is None:
        raise NotFound(f"There is no request {given.id}.")
    request = await tx.get_one(RequestRow, given.id)
    text = _chosen(request, given.body.text)
    if request.answer == text:
        return Nothing()
    if request.answer is not None:
        raise WrongState(f"Request {request.id} has another answer already.")
    if request.settled:
        raise WrongState(f"'{member.name}' no longer waits for an answer to request {request.id}.")
    request.answer = text
    post_mail(ctx.service, tx, member)
    _close_item(tx, request)
    return Nothing()
