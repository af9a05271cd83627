// A real Prometheus, with the shipped configuration and dashboard.
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { fileURLToPath } from 'node:url'
import { describe, expect, onTestFinished, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { Client, serveForTest } from '../support/echo-server.js'
import { hubModel, ifReachable, SMOLLM2 } from '../support/models.js'
import { COMPLETIONS, model, relayForTest } from '../support/relay.js'
import { freePort, untilScraped } from './support.js'

const cache = process.env.XDG_CACHE_HOME ?? path.join(os.homedir(), '.cache')
const find = (name) =>
  [path.join(cache, 'tokenduct-test/prometheus/usr/bin', name), name].find(
    (command) => spawnSync(command, ['--version']).status === 0,
  )
const [prometheus, promtool] = [find('prometheus'), find('promtool')]
const isInstalled = prometheus && promtool
if (!isInstalled && process.env.CI) throw new Error('CI needs prometheus and promtool')
if (!isInstalled) process.stderr.write('Skipped, because prometheus and promtool are not installed.\n')
const hasWeights = await ifReachable(hubModel(SMOLLM2, { weights: true }))

const shipped = (name) => fileURLToPath(new URL(`../../docs/monitoring/${name}`, import.meta.url))
const read = (name) => parse(fs.readFileSync(shipped(name), 'utf8'))
const BODY = { prompt: Array.from({ length: 18 }, (_, at) => 100 + at), max_tokens: 3, ignore_eos: true, stream: true }

async function startPrometheus(ports) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'tokenduct-prometheus-'))
  const config = read('prometheus.yml')
  config.global.scrape_interval = '500ms'
  config.scrape_configs[0].static_configs[0].targets = ports.map((port) => `127.0.0.1:${port}`)
  fs.writeFileSync(path.join(folder, 'prometheus.yml'), stringify(config))
  const address = `127.0.0.1:${await freePort()}`
  const child = spawn(
    prometheus,
    ['--config.file=prometheus.yml', '--storage.tsdb.path=data', `--web.listen-address=${address}`],
    { cwd: folder, stdio: 'ignore' },
  )
  const exited = once(child, 'exit')
  onTestFinished(async () => {
    child.kill('SIGKILL')
    await exited
    fs.rmSync(folder, { recursive: true })
  })
  return new Client(`http://${address}`)
}

async function complaintsAbout(server) {
  const input = (await server.get('/metrics')).text
  const { stdout, stderr } = spawnSync(promtool, ['check', 'metrics'], { input, encoding: 'utf8' })
  return `${stdout}${stderr}`.split('\n').filter(Boolean)
}

describe.skipIf(!isInstalled || !model || !hasWeights)('Prometheus', () => {
  test('takes the configuration, and every file that Compose mounts is there', () => {
    const { status, stderr } = spawnSync(promtool, ['check', 'config', shipped('prometheus.yml')], { encoding: 'utf8' })
    expect(status, stderr).toBe(0)
    const mounts = Object.values(read('compose.yaml').services).flatMap(({ volumes }) => volumes)
    const files = mounts.filter((mount) => mount.startsWith('./')).map((mount) => shipped(mount.split(':')[0]))
    expect(files.filter(fs.existsSync)).toHaveLength(4)
  })

  test('has data for every query of the dashboard, and objects only to the vllm: names', async () => {
    const ports = [await freePort(), await freePort()]
    // It takes five seconds to begin scraping, in which the servers start.
    const database = await startPrometheus(ports)
    const [local, { server: relay, replica }] = await Promise.all([
      serveForTest(SMOLLM2, { engine: 'onnx', maxModelLen: 256, metricsPort: ports[0] }),
      relayForTest({ metricsPort: ports[1] }),
    ])
    const queries = read('grafana/dashboard.json').panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr))
    expect(queries.length).toBeGreaterThan(20)
    async function hasData(expression) {
      const query = expression.replaceAll('$__rate_interval', '1m').replaceAll('$instance', '.*')
      const { json } = await database.get(`/api/v1/query?${new URLSearchParams({ query })}`)
      return json.data.result.some(({ value }) => Number.isFinite(Number(value[1])))
    }
    async function loadAndFindEmpty() {
      await Promise.all([local.ok(COMPLETIONS, BODY), relay.ok(COMPLETIONS, BODY), local.post(COMPLETIONS, '{')])
      const answers = await Promise.all(queries.map(hasData))
      return queries.filter((_, at) => !answers[at])
    }
    await expect.poll(loadAndFindEmpty, { timeout: 60_000, interval: 300 }).toEqual([])

    expect((await complaintsAbout(local)).map((line) => line.split(' ')[0]).sort()).toEqual([
      'vllm:kv_cache_usage_perc',
      'vllm:num_requests_running',
      'vllm:num_requests_waiting',
    ])
    expect(await complaintsAbout(relay)).toEqual([])
    await untilScraped(relay, { [`tokenduct_replica_up{replica="${replica.url}"}`]: 1 })
  }, 120_000)
})
