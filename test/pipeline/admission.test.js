import { expect, test } from 'vitest'
import { Admission } from '../../dist/pipeline/admission.js'

const MIB = 2 ** 20
const admissionOf = (maxRequests, keys) =>
  new Admission({ maxRequests, maxInflightBytes: 96 * MIB, keyCount: () => keys })

function fill(admission, tenant, bytes = 0) {
  let count = 0
  while (admission.enter(tenant, bytes) === undefined && admission.hold(tenant, 0, bytes) === undefined) count++
  return count
}

test.each([
  { places: 120, keys: 0, counts: [120] },
  { places: 120, keys: 1, counts: [120] },
  { places: 120, keys: 3, counts: [100, 10, 10] },
  { places: 4, keys: 3, counts: [2, 1, 1] },
  { places: 4, keys: 1000, counts: [2, 1, 1, 0] },
  { places: 1, keys: 2, counts: [1, 0] },
])('$keys keys that flood $places places in turn get $counts', ({ places, keys, counts }) => {
  const admission = admissionOf(places, keys)
  expect(counts.map((_, index) => fill(admission, `key ${index}`))).toEqual(counts)
})

test('each key has a share of the bytes, which is kept again once it leaves', () => {
  const admission = admissionOf(4096, 3)
  expect(['a', 'b', 'c'].map((tenant) => fill(admission, tenant, MIB))).toEqual([80, 8, 8])
  admission.leave('b', MIB)
  expect(admission.enter('a', MIB).message).toContain('kept for other keys')
  expect(fill(admission, 'b', MIB)).toBe(1)
})

test("small requests, which no count of bytes refuses, do not take another key's bytes", () => {
  const admission = admissionOf(4096, 2)
  fill(admission, 'flood', 64 * 1024)
  expect(fill(admission, 'quiet', MIB)).toBe(12)
})
