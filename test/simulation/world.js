import { randomBelow } from '../tokenizer/seeded-text.js'

/** The simulated milliseconds that one action takes. */
const ACTION_MS = 0.02

/**
 * A clock, a source of chance, and actors that take turns in a random order. An actor is `{ thread, ready(), act() }`,
 * with a `dueAt` if it has a timer. Two actors of one thread never overlap.
 */
export class World {
  now = 0
  io = { busy: false }
  #actors = []
  /** Latest first. */
  #timers = []

  constructor(seed) {
    // The generator's first draws from neighbouring seeds would be alike.
    this.below = randomBelow(Math.imul(seed ^ (seed >>> 15), 0x9e3779b1) >>> 0)
    this.preemptions = this.pick([0, 5, 30])
    this.add({
      thread: this.io,
      ready: () => this.#timers.at(-1)?.at <= this.now,
      act: () => this.#timers.pop().action(),
    })
  }

  pick = (items) => items[this.below(items.length)]
  /** True this many times in a thousand. */
  chance = (perMille) => this.below(1000) < perMille

  /** Speeds differ a thousandfold, so that each queue is the full one in some episode. */
  add(actor) {
    this.#actors.push({ actor, speed: this.pick([1, 30, 30, 1000]), upTo: 0 })
  }

  /** Runs `action` on the I/O thread, within `mostMs`. */
  within(mostMs, action) {
    const at = this.now + (mostMs * this.below(1000)) / 1000
    let index = this.#timers.length
    while (index > 0 && this.#timers[index - 1].at <= at) index--
    this.#timers.splice(index, 0, { at, action })
  }

  /** Marks a point within an action at which other threads may run. */
  preempt() {
    if (this.below(100) >= this.preemptions) return
    for (let left = 1 + this.below(8); left > 0 && this.#step(); ) left--
  }

  /** Runs until nothing is ready and no timer is left. `onRest` is called whenever all actors sleep. */
  run(mostActions, onRest) {
    for (let actions = 0; actions < mostActions; actions++) {
      if (this.#step()) continue
      onRest()
      let next = this.#timers.at(-1)?.at ?? Infinity
      for (const { actor } of this.#actors) next = Math.min(next, actor.dueAt ?? Infinity)
      if (next === Infinity) return
      this.now = next
    }
    throw new Error('The stages never come to rest')
  }

  #step() {
    let total = 0
    for (const entry of this.#actors) {
      if (!entry.actor.thread.busy && entry.actor.ready()) total += entry.speed
      entry.upTo = total
    }
    if (total === 0) return false
    const draw = this.below(total)
    const { actor } = this.#actors.find((entry) => draw < entry.upTo)
    this.now += ACTION_MS
    actor.thread.busy = true
    actor.act()
    actor.thread.busy = false
    return true
  }
}
