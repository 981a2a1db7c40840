"""In a conversation, each message of the operator adds one step and allows it."""

from domo_contracts import limits
from domo_contracts.errors import LimitReached
from domo_contracts.queue_events import MessageSent
from domo_contracts.queues import HoldKind, NewMessage, StepOrigin, StepState
from domo_contracts.values import clipped
from domo_engine.models import QueueRow
from domo_engine.queues import store
from domo_runtime.database import Tx


async def say(tx: Tx, queue: QueueRow, message: NewMessage) -> None:
    if len(queue.steps) >= limits.STEPS_CAP:
        raise LimitReached(f"A conversation takes {limits.STEPS_CAP:,} messages. Open a new one.")
    store.refuse_too_much_text([message.text, *(step.prompt for step in queue.to_do)])
    tx.emit(MessageSent(queue=queue.id, text=clipped(message.text, store.EVENT_CHARS)))
    run = queue.run_in(queue.workspace)
    if message.interrupt and run and run.begun:
        queue.step(run.step_id).superseded = True
        store.stop_run(tx, queue, run)
    elif queue.to_do and (message.interrupt or queue.to_do[0].state == StepState.FAILED):
        await store.withdraw_run(tx, queue, run)
        queue.to_do[0].state = StepState.CANCELLED
        queue.faults, queue.retry_at = 0, None
        store.release(tx, queue, HoldKind.FAILED)
    await store.arrange_steps(tx, queue, [*queue.steps, store.new_step(message.text, StepOrigin.MESSAGE)])
    queue.steps_cap = len(queue.steps)
