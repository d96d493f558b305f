// Spends most of its time in count_primes.
#[inline(never)]
fn count_primes(limit: u64) -> u64 {
    let mut count = 0;
    for n in 2..limit {
        let mut divisor = 2;
        while divisor * divisor <= n && n % divisor != 0 {
            divisor += 1;
        }
        count += u64::from(divisor * divisor > n);
    }
    count
}

fn main() {
    assert!(count_primes(2_000_000 + std::env::args().count() as u64) > 0);
}
