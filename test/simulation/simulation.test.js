import { expect, test } from 'vitest'
import { simulate } from './episode.js'

test('every request ends once and every count returns to zero, whichever way it ends', () => {
  expect(Object.keys(simulate(10_000, 1)).sort()).toEqual([
    'completed',
    'failed: death of scheduler',
    'failed: death of shard',
    'failed: death of worker',
    'failed: engine',
    'failed: invalid_request',
    'failed: model_not_found',
    'failed: overloaded',
    'failed: queue_timeout',
    'failed: rate_limit_exceeded',
    'failed: shutting_down',
    'failed: upload_timeout',
    'left while queued',
    'left while received',
    'left while streaming',
    'left while tokenizing',
    'refused: overloaded',
    'refused: rate_limit_exceeded',
    'refused: shutting_down',
  ])
})

test('a seed replays its episodes', () => {
  expect(simulate(1000, 7)).toEqual(simulate(1000, 7))
})
