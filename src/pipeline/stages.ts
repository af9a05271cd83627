import type { Sender } from '../core/mailbox.js'
import type { SchedulerMessage, ShardMessage } from '../core/messages.js'
import type { RequestBoard } from '../core/request-board.js'
import type { Grammars } from '../grammar/grammar-pool.js'
import type { JobQueue } from '../ingress/job-queue.js'

export interface StageLink<Message> extends Sender<Message> {
  wake(): void
}

/** The stages as the I/O thread reaches them. Threads stand behind this in a server, and plain objects in tests. */
export interface Stages {
  board: RequestBoard
  ingress: JobQueue
  grammars: Grammars
  scheduler: StageLink<SchedulerMessage>
  shards: readonly StageLink<ShardMessage>[]
}
