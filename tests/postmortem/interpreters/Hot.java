// Spends most of its time in countPrimes.
import java.lang.management.ManagementFactory;

public class Hot {
    static int countPrimes(int limit) {
        int count = 0;
        for (int n = 2; n < limit; n++) {
            int divisor = 2;
            while (divisor * divisor <= n && n % divisor != 0) divisor++;
            if (divisor * divisor > n) count++;
        }
        return count;
    }

    public static void main(String[] arguments) {
        long total = 0;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < 1e9) total += countPrimes(300000);
        System.exit(total > 0 ? 0 : 1);
    }
}
