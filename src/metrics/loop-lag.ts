const BUSY_INTERVAL_MS = 50
/** Node's own monitor would wake an idle server a hundred times a second. */
const IDLE_INTERVAL_MS = 2000

/** Tells how late each of a chain of timers runs, in seconds, until the function that it returns is called. */
export function watchLoopLag(isBusy: () => boolean, onLag: (seconds: number) => void): () => void {
  let timer: NodeJS.Timeout
  function wait(ms: number): void {
    const due = performance.now() + ms
    timer = setTimeout(() => {
      onLag(Math.max(0, performance.now() - due) / 1000)
      wait(isBusy() ? BUSY_INTERVAL_MS : IDLE_INTERVAL_MS)
    }, ms).unref()
  }
  wait(BUSY_INTERVAL_MS)
  return () => clearTimeout(timer)
}
