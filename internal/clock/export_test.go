package clock

// StarveTimer keeps the cached reading from being withdrawn on time, as busy processors could.
func (c *Clock) StarveTimer() { c.withdraw.Stop() }
