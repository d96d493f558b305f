// Spends most of its time in countPrimes.
function countPrimes(limit) {
    let count = 0;
    for (let n = 2; n < limit; n++) {
        let divisor = 2;
        while (divisor * divisor <= n && n % divisor) divisor++;
        if (divisor * divisor > n) count++;
    }
    return count;
}

let total = 0;
while (process.cpuUsage().user < 1e6) total += countPrimes(100000);
process.exitCode = total ? 0 : 1;
