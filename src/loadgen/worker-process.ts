// A process that sends the requests that the coordinator gives it, and reports how each went.
import { once } from 'node:events'
import path from 'node:path'
import { Clock } from './clock.js'
import { EventLog } from './line-file.js'
import type { FromWorker, Job, Result, ToWorker, WorkerSetup } from './messages.js'
import { Sender } from './sender.js'

// Ctrl-C reaches the whole process group, and it is the coordinator that ends the run.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => undefined)

const [setup] = (await once(process, 'message')) as [WorkerSetup]
const clock = new Clock(setup.epochNs)
const sender = new Sender(setup, clock)
const eventsName = `worker_report_${setup.workerId}_${process.pid}.csv`
const events =
  setup.eventsFolder === undefined ? undefined : new EventLog(path.join(setup.eventsFolder, eventsName), clock)

let results: Result[] = []
let atFirstJob: { cpu: NodeJS.CpuUsage; loop: ReturnType<typeof performance.eventLoopUtilization> } | undefined

function tell(message: FromWorker, then: () => void = () => undefined): void {
  if (process.connected) process.send?.(message, then)
}

function flushResults(): void {
  if (results.length > 0) tell({ type: 'results', results })
  results = []
}

function start(job: Job, received: number): void {
  const isMeasured = job.id >= 0
  if (isMeasured) atFirstJob ??= { cpu: process.cpuUsage(), loop: performance.eventLoopUtilization() }
  sender.send(job, (result) => {
    // Those that end in one turn of the loop share a message.
    if (results.push(result) === 1) setImmediate(flushResults)
    if (!isMeasured || events === undefined) return
    const { id, sent, tokenTimes, completed, failure } = result
    events.record(id, received, 'request_received')
    events.record(id, sent, 'request_sent')
    if (tokenTimes[0] !== undefined) events.record(id, tokenTimes[0], 'first_token')
    if (failure) events.record(id, completed, failure.cause === 'cancelled' ? 'request_cancelled' : 'request_failed')
    events.record(id, completed, 'request_completed')
  })
}

function stop(): void {
  sender.close()
  flushResults()
  const { user, system } = process.cpuUsage(atFirstJob?.cpu)
  const { utilization } = performance.eventLoopUtilization(atFirstJob?.loop)
  const load = atFirstJob
    ? { cpuSeconds: (user + system) / 1e6, busyShare: utilization }
    : { cpuSeconds: 0, busyShare: 0 }
  tell({ type: 'stopped', ...load }, () => process.disconnect())
}

process.on('message', (message: ToWorker) => {
  const received = clock.now()
  if (message.type === 'jobs') for (const job of message.jobs) start(job, received)
  else stop()
})
// Also reached when the coordinator is killed.
process.on('disconnect', () => {
  sender.close()
  events?.close()
})
tell({ type: 'ready' })
