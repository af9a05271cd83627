import { expect, test } from 'vitest'
import { MemoryResponseStore } from '../../dist/tenants/memory-response-store.js'
import { Responses } from '../../dist/tenants/responses.js'

const bounds = { maxBytes: 10_000, maxAgeMs: 60_000 }
const initial = Buffer.from('{"status":"queued","error":null,"output":[]}')
const record = { id: 'r', input: Buffer.from('[]'), initial, store: true, background: true }

test("another owner's response does not exist, while it runs or afterwards", async () => {
  const responses = new Responses(new MemoryResponseStore(bounds), bounds)
  const recorder = responses.recorder('ann')
  recorder.open(record, () => expect.unreachable())
  for (const step of [() => undefined, () => recorder.save(initial)]) {
    await step()
    for (const call of ['get', 'cancel', 'delete']) {
      await expect(responses[call]('bob', 'r')).rejects.toMatchObject({ code: 'response_not_found' })
    }
    expect(await responses.recorder('bob').recall(['r'])).toEqual([])
    expect((await responses.get('ann', 'r')).id).toBe('r')
  }
})

test('the newest response stays, even when it alone is too large', async () => {
  const store = new MemoryResponseStore(bounds)
  for (const id of ['a', 'b']) await store.put({ id, owner: '', input: record.input, response: new Uint8Array(20_000) })
  expect([await store.get('', 'a'), (await store.get('', 'b')).id]).toEqual([undefined, 'b'])
})
