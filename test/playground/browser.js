import { chromium } from 'playwright-core'

export const CHROMIUM = process.env.TOKENDUCT_TEST_CHROMIUM ?? '/usr/bin/chromium'

/** The flags keep the browser from calling home. */
export const launch = () =>
  chromium.launch({
    executablePath: CHROMIUM,
    args: [
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--disable-quic',
      '--no-first-run',
    ],
  })

export async function say(page, text) {
  await page.getByLabel('Message', { exact: true }).fill(text)
  await page.keyboard.press('Enter')
}

export const untilAnswered = (page) => page.locator('.reply:last-child[aria-busy=false]').waitFor()
