import { seededRandom } from '../../dist/loadgen/random.js'

const WORDS = 'the of river stone light and keeps a "quoted" back\\slash line\n naïve 世界 поток 🙂 👩‍🔬 42'.split(' ')

/** The random choices of one visit. They depend only on the seed and the visit's number, and never on timing. */
export class Dice {
  constructor(seed, visit) {
    this.random = seededRandom(seed, visit)
  }

  between = (least, most) => least + Math.floor(this.random() * (most - least + 1))
  chance = (probability) => this.random() < probability
  pick = (list) => list[this.between(0, list.length - 1)]

  /** Some words are new each time, so that a cache with no bound would grow. */
  word = () => (this.chance(0.1) ? this.between(0, 2 ** 30).toString(36) : this.pick(WORDS))
  text = (words) => Array.from({ length: words }, this.word).join(' ')
}
