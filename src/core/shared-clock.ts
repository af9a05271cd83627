const ORIGIN = performance.timeOrigin

/** Milliseconds that never go back, and that every thread of the process reads alike. */
export const sharedNow = (): number => ORIGIN + performance.now()
