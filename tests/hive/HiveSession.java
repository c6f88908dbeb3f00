import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.common.io.SessionStream;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.ql.IDriver;
import org.apache.hadoop.hive.ql.exec.GlobalWorkMapFactory;
import org.apache.hadoop.hive.ql.exec.Utilities;
import org.apache.hadoop.hive.ql.exec.tez.TezTask;
import org.apache.hadoop.hive.ql.plan.BaseWork;
import org.apache.hadoop.hive.ql.processors.CommandProcessor;
import org.apache.hadoop.hive.ql.processors.CommandProcessorFactory;
import org.apache.hadoop.hive.ql.session.SessionState;

/**
 * One session of Hive. Reads a statement from each line, as JSON, and answers with its
 * rows and Tez's counters, or with its error.
 */
public class HiveSession {
  public static void main(String[] arguments) throws Exception {
    PrintStream answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    keepPlansPerThread();
    HiveConf conf = new HiveConf();
    SessionState session = new SessionState(conf);
    session.out = session.err = session.info = new SessionStream(System.err);
    SessionState.start(session);

    ObjectMapper json = new ObjectMapper();
    BufferedReader statements = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = statements.readLine()) != null; ) {
      Map<String, Object> answer;
      try {
        answer = run(conf, json.readValue(line, String.class));
      } catch (Throwable error) {
        error.printStackTrace();
        answer = Map.of("error", error.toString());
      }
      answers.println(json.writeValueAsString(answer));
    }
    session.close();
    // Tez leaves threads behind.
    Runtime.getRuntime().halt(0);
  }

  /**
   * Hive caches its plans for the whole JVM, and a task that ends empties that cache. In Tez's local
   * mode, tasks share the JVM with the code that prunes partitions in the cached plan, which would
   * then be loaded again with all of them. So each thread gets a cache of its own, as each container
   * of a cluster has.
   */
  private static void keepPlansPerThread() throws ReflectiveOperationException {
    ThreadLocal<Map<Path, BaseWork>> plans = ThreadLocal.withInitial(HashMap::new);
    Field cache = Utilities.class.getDeclaredField("gWorkMap");
    cache.setAccessible(true);
    cache.set(null, new GlobalWorkMapFactory() {
      @Override
      public Map<Path, BaseWork> get(Configuration conf) {
        return plans.get();
      }
    });
  }

  private static Map<String, Object> run(HiveConf conf, String statement) throws Exception {
    String[] words = statement.split("\\s+", 2);
    List<String> rows = new ArrayList<>();
    Map<String, Long> counters = new TreeMap<>();
    try (CommandProcessor processor = CommandProcessorFactory.get(words, conf)) {
      if (processor instanceof IDriver driver) {
        driver.compileAndRespond(statement);
        List<TezTask> jobs = Utilities.getTezTasks(driver.getPlan().getRootTasks());
        driver.run();
        addCounters(jobs, counters);
        while (driver.getResults(rows)) {}
      } else {
        processor.run(words[1]);
      }
    }
    return Map.of("rows", rows, "counters", counters);
  }

  /** Adds up the counters of a statement's Tez jobs, by name. */
  private static void addCounters(List<TezTask> jobs, Map<String, Long> sums) {
    for (TezTask task : jobs) {
      if (task.getTezCounters() != null) {
        task.getTezCounters()
            .forEach(group -> group.forEach(counter -> sums.merge(counter.getName(), counter.getValue(), Long::sum)));
      }
    }
  }
}
