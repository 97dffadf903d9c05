/** Runs a view's read one at a time. Any number of requests during a read cause one more read. */
export class Refresher {
  reading = false;
  private stale = false;

  constructor(private readonly read: () => Promise<void>) {}

  async request(): Promise<void> {
    this.stale = true;
    if (this.reading) return;
    this.reading = true;
    try {
      while (this.stale) {
        this.stale = false;
        await this.read();
      }
    } finally {
      this.reading = false;
    }
  }
}
