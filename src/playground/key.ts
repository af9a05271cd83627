import { find } from './dom.js'

const dialog = find('key-dialog', HTMLDialogElement)
const input = find('key', HTMLInputElement)
const change = find('change-key', HTMLButtonElement)

/** A browser that blocks storage throws at the first touch. The key then lasts until the page is loaded again. */
function withStorage<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(sessionStorage)
  } catch {
    return undefined
  }
}

/** Servers behind different prefixes of one origin must not be sent each other's keys. */
const STORED_AS = `tokenduct key ${location.pathname}`
let key = withStorage((storage) => storage.getItem(STORED_AS)) ?? ''
change.hidden = key === ''

export const currentKey = (): string => key

export function askForKey(problem = ''): void {
  find('key-problem', HTMLElement).textContent = problem
  change.hidden = false
  if (!dialog.open) dialog.showModal()
}

export function onKey(listener: () => void): void {
  dialog.addEventListener('submit', () => {
    key = input.value.trim()
    input.value = ''
    withStorage((storage) => storage.setItem(STORED_AS, key))
    listener()
  })
}

change.addEventListener('click', () => askForKey())
find('key-cancel', HTMLButtonElement).addEventListener('click', () => dialog.close())
