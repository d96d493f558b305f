// Spends most of its time in countPrimes.
package main

//go:noinline
func countPrimes(limit int) (count int) {
	for n := 2; n < limit; n++ {
		divisor := 2
		for divisor*divisor <= n && n%divisor != 0 {
			divisor++
		}
		if divisor*divisor > n {
			count++
		}
	}
	return
}

func main() {
	if countPrimes(2000000) == 0 {
		panic("no primes")
	}
}
