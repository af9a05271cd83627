// Takes docs/playground.png with the real model. Given a folder, it also puts the dark and the phone view there.
// It needs an emoji font, such as Debian's fonts-noto-color-emoji.
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { serve } from '../../dist/index.js'
import { launch, say, untilAnswered } from './browser.js'

const [folder] = process.argv.slice(2)
const server = await serve({ model: 'HuggingFaceTB/SmolLM2-135M-Instruct', port: 0, logLevel: 'silent' })
const browser = await launch()
try {
  const page = await browser.newPage({ viewport: { width: 1200, height: 720 }, deviceScaleFactor: 1.2 })
  await page.goto(server.url)
  await page.locator('#state.up').waitFor()
  await page.getByText('System prompt and sampling').click()
  await page.getByLabel('Temperature').fill('0')
  await say(page, 'What is the capital of France?')
  await untilAnswered(page)
  await say(page, 'What should I see there in one day?')
  await page.locator('#stages .busy').first().waitFor()
  await page.waitForFunction(() => document.querySelector('.reply:last-child .answer').textContent.length > 300)
  await page.screenshot({ path: fileURLToPath(new URL('../../docs/playground.png', import.meta.url)) })
  if (folder) {
    await page.keyboard.press('Escape')
    await page.getByLabel("As the chat's next prompt").check()
    await page.locator('#tokens br').first().waitFor({ state: 'attached' })
    await page.emulateMedia({ colorScheme: 'dark' })
    await page.screenshot({ path: join(folder, 'dark.png') })
    await page.emulateMedia({ colorScheme: 'light' })
    await page.setViewportSize({ width: 360, height: 740 })
    await page.screenshot({ path: join(folder, 'phone.png'), fullPage: true })
  }
} finally {
  await browser.close()
  await server.close()
}
