import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;
import org.apache.hadoop.yarn.server.api.ApplicationInitializationContext;
import org.apache.hadoop.yarn.server.api.ApplicationTerminationContext;
import org.apache.hadoop.yarn.server.api.AuxiliaryService;

/**
 * YARN on loopback with one node, until standard input ends. Its argument is the yarn-site.xml to
 * write for clients, once it is ready.
 */
public class LoopbackYarn {
    public static void main(String[] arguments) {
        try {
            serve(Path.of(arguments[0]));
        } catch (Throwable failure) {
            failure.printStackTrace();
        }
        // Its threads would keep the process alive.
        Runtime.getRuntime().halt(0);
    }

    /** Tez starts only where a node has this service. On a single node, its tasks read each other's files and never call it. */
    public static class LocalShuffle extends AuxiliaryService {
        static final String NAME = "mapreduce_shuffle";

        public LocalShuffle() {
            super(NAME);
        }

        @Override
        public void initializeApplication(ApplicationInitializationContext application) {}

        @Override
        public void stopApplication(ApplicationTerminationContext application) {}

        /** The port that it would listen on: none. */
        @Override
        public ByteBuffer getMetaData() {
            return ByteBuffer.allocate(Integer.BYTES);
        }
    }

    private static void serve(Path site) throws Exception {
        YarnConfiguration settings = new YarnConfiguration();
        settings.set("yarn.resourcemanager.hostname", "localhost");
        settings.set("yarn.scheduler.capacity.root.queues", "default");
        settings.set("yarn.scheduler.capacity.root.default.capacity", "100");
        settings.set("yarn.scheduler.capacity.maximum-am-resource-percent", "1");
        settings.set("yarn.minicluster.yarn.nodemanager.resource.memory-mb", "8192");
        settings.set("yarn.nodemanager.disk-health-checker.enable", "false");
        // Even so, a node would start no container on a disk that is more than 90% full.
        settings.set("yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", "100");
        settings.set("yarn.nodemanager.aux-services", LocalShuffle.NAME);
        settings.set("yarn.nodemanager.aux-services." + LocalShuffle.NAME + ".class", LocalShuffle.class.getName());
        MiniYARNCluster cluster = new MiniYARNCluster("yarn", 1, 1, 1);
        cluster.init(settings);
        cluster.start();
        cluster.waitForNodeManagersToConnect(60_000);

        Path draft = site.resolveSibling("draft");
        try (OutputStream file = Files.newOutputStream(draft)) {
            cluster.getConfig().writeXml(file);
        }
        Files.move(draft, site);
        System.in.transferTo(OutputStream.nullOutputStream());
    }
}
