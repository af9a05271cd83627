// Downloads as separate processes make them, with the settings that the environment gives.
import { spawn } from 'node:child_process'
import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { COMMIT, startMockHub } from './mock-hub.js'

const WEIGHTS = Buffer.concat([Buffer.alloc(8, 255), randomBytes(50_000)])
const SHA256 = createHash('sha256').update(WEIGHTS).digest('hex')
const MODEL = { 'tokenizer.json': '{"a":1}', 'config.json': '{}', 'model.safetensors': WEIGHTS }
const RESOLVE = `
  import { resolveModel } from '${new URL('../../dist/hub/resolve-model.js', import.meta.url)}'
  await resolveModel('ownerless', { weights: true })`
const getsWeights = ({ method, name }) => method === 'GET' && name === 'model.safetensors'

async function setUp(intercept) {
  const hub = await startMockHub(MODEL, { intercept })
  const home = fs.mkdtempSync(path.join(os.tmpdir(), 'tokenduct-hub-'))
  onTestFinished(() => {
    hub.close()
    fs.rmSync(home, { recursive: true })
  })
  const repo = path.join(home, 'hub/models--ownerless')
  function start() {
    const env = { HF_HOME: home, HF_ENDPOINT: hub.url }
    const child = spawn(process.execPath, ['--input-type=module', '-e', RESOLVE], { env, stdio: 'inherit' })
    onTestFinished(() => child.kill('SIGKILL'))
    return { child, status: once(child, 'exit').then(([status]) => status) }
  }
  const hasWeights = () => fs.readFileSync(path.join(repo, 'snapshots', COMMIT, 'model.safetensors')).equals(WEIGHTS)
  return { ...hub, home, repo, start, hasWeights }
}

test('a download that was killed is finished once by two processes', async () => {
  const { start, repo, requests, hasWeights } = await setUp((seen, response) => {
    if (!getsWeights(seen) || seen.range) return false
    response.writeHead(200, { 'content-length': WEIGHTS.length }).write(WEIGHTS.subarray(0, 1000))
    return true
  })
  const killed = start()
  const partial = path.join(repo, 'blobs', `${SHA256}.tokenduct.incomplete`)
  await expect.poll(() => fs.statSync(partial).size, { timeout: 30_000 }).toBe(1000)
  killed.child.kill('SIGKILL')
  await killed.status
  expect(await Promise.all([start().status, start().status])).toEqual([0, 0])
  expect(hasWeights()).toBe(true)
  expect(requests.filter(getsWeights).map(({ range }) => range)).toEqual([undefined, 'bytes=1000-'])
})

test("a large file is named by the Hub's redirect, and the saved token stays with the Hub", async () => {
  const cdn = await startMockHub(MODEL, { headers: false })
  onTestFinished(cdn.close)
  const linked = { 'x-linked-etag': `"${SHA256}"`, 'x-linked-size': WEIGHTS.length }
  const { start, home, repo, requests, hasWeights } = await setUp(
    ({ name }, response, { url }) =>
      name === 'model.safetensors' && response.writeHead(302, { ...linked, location: cdn.url + url }).end(),
  )
  fs.writeFileSync(path.join(home, 'token'), 'mock\n')
  expect(await start().status).toBe(0)
  expect(hasWeights()).toBe(true)
  expect(fs.readdirSync(path.join(repo, 'blobs'))).toContain(SHA256)
  expect(new Set(requests.map(({ token }) => token))).toEqual(new Set(['Bearer mock']))
  expect(cdn.requests).toEqual([{ method: 'GET', name: 'model.safetensors' }])
})
