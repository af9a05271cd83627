import { setImmediate as nextTurn } from 'node:timers/promises'
import { expect, test, vi } from 'vitest'
import { UwsExchange } from '../../dist/transport/uws-exchange.js'

// The real library shows the lack of this handler only as a healthy stream that is cut 10 s later.
test('a stream watches its socket from the first write, and reports a drain only after a refusal', async () => {
  const response = { cork: (writes) => writes(), write: vi.fn(() => true) }
  for (const name of ['writeStatus', 'writeHeader', 'onAborted', 'onWritable']) response[name] = vi.fn()
  const request = { getCaseSensitiveMethod: () => 'POST', getUrl: () => '/' }
  const exchange = new UwsExchange(response, request, { keepAlive: true })
  const onDrain = vi.fn()
  exchange.listen({ onDrain, onAbort() {} })
  exchange.begin(200, {})
  const becomeWritable = () => nextTurn(response.onWritable.mock.calls[0][0]())

  expect(exchange.write(Uint8Array.of(1))).toBe(true)
  expect(await becomeWritable()).toBe(true)
  expect(onDrain).not.toHaveBeenCalled()

  response.write.mockReturnValue(false)
  expect(exchange.write(Uint8Array.of(2))).toBe(false)
  await becomeWritable()
  await becomeWritable()
  expect(onDrain).toHaveBeenCalledOnce()
  expect(response.onWritable).toHaveBeenCalledOnce()
})
