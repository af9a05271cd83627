import { setImmediate as nextTurn } from 'node:timers/promises'
import { beforeEach } from 'vitest'

// Tests that only compute never let the worker read its messages, and vitest fails a run in which one waits for 60 s.
beforeEach(() => nextTurn())
