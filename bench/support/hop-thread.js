// The far end of each hop in hops.js: a pool worker, or a stage that sleeps on its doorbell.
import { parentPort, workerData } from 'node:worker_threads'
import { FrameRing } from '../../dist/core/frame-ring.js'
import { openMailbox } from '../../dist/core/mailbox.js'
import { writeBatch } from '../../dist/core/output-batch.js'
import { RequestBoard, Standing } from '../../dist/core/request-board.js'
import { readFrame } from '../../dist/core/step-frame.js'

export const ROWS = 256
export const SEAT = { slot: 0, ticket: 1 }

/** Microseconds on a clock that all threads share. */
export const now = () => Number(process.hrtime.bigint() % 10n ** 15n) / 1000

export default ({ body }) => ({
  received: now(),
  last: body.at(-1),
  submission: new Uint8Array(1200),
  reply: new Uint8Array(300),
})

function answerFrame(ring) {
  const received = now()
  let sum = 0
  ring.read(1, (at) => readFrame(ring.frames, at, { has: () => true }, (_key, _choice, ids) => (sum += ids[0])))
  const batch = writeBatch(Array(ROWS).fill({ seat: SEAT, parts: [new Uint8Array(200)], status: 0 }))
  parentPort.postMessage({ received, sum, batch, replied: now() }, [batch])
}

if (workerData?.stage) {
  const [ring, board, mail] = [
    new FrameRing(workerData.ring),
    new RequestBoard(workerData.board),
    openMailbox(workerData.mail),
  ]
  parentPort.postMessage('ready')
  for (let rings = 0; ; rings++) {
    ring.shardBell.wait(rings, Number.POSITIVE_INFINITY)
    const message = mail.take()
    if (message) parentPort.postMessage({ received: now(), key: message.key })
    else if (ring.unreadFrames > 0) answerFrame(ring)
    else parentPort.postMessage({ running: board.standingOf(SEAT) === Standing.running, received: now() })
  }
}
