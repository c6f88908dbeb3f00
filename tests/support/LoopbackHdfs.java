import java.io.File;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.StorageType;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * HDFS on loopback, with its data in FOLDER, until standard input ends. Arguments: FOLDER NAME_NODES DATA_NODES.
 * The last name node is the active one. FOLDER/ready gets each one's RPC port and HTTP port.
 */
public class LoopbackHdfs {
    public static void main(String[] arguments) throws Exception {
        File folder = new File(arguments[0]);
        int nameNodes = Integer.parseInt(arguments[1]);
        Configuration settings = new Configuration();
        settings.set("dfs.replication", "1");
        settings.set("dfs.datanode.hostname", "127.0.0.1");
        settings.set("dfs.namenode.fs-limits.min-block-size", "0");
        // With so few data nodes, passing over a busy one would leave too few for erasure coding.
        settings.set("dfs.namenode.redundancy.considerLoad", "false");
        // Small, so that small files span blocks.
        settings.set("dfs.blocksize", "4m");
        MiniDFSCluster.Builder builder = new MiniDFSCluster.Builder(settings, new File(folder, "data"));
        builder.numDataNodes(Integer.parseInt(arguments[2]));
        builder.storageTypes(new StorageType[] {StorageType.DISK, StorageType.ARCHIVE});
        if (nameNodes > 1) {
            builder.nnTopology(MiniDFSNNTopology.simpleHATopology(nameNodes));
        }
        MiniDFSCluster cluster = builder.build();
        if (nameNodes > 1) {
            cluster.transitionToActive(nameNodes - 1);
        }
        cluster.waitActive();
        if (UserGroupInformation.isSecurityEnabled()) {
            // Tests have no ticket of the superuser's.
            var root = new org.apache.hadoop.fs.Path("/");
            cluster.getFileSystem(nameNodes - 1).setPermission(root, new FsPermission("777"));
        }

        StringBuilder ports = new StringBuilder();
        for (int node = 0; node < nameNodes; node++) {
            int http = cluster.getNameNode(node).getHttpAddress().getPort();
            ports.append(cluster.getNameNodePort(node) + " " + http + "\n");
        }
        Path draft = Files.writeString(folder.toPath().resolve("draft"), ports);
        Files.move(draft, draft.resolveSibling("ready"));
        System.in.transferTo(OutputStream.nullOutputStream());
        Runtime.getRuntime().halt(0);
    }
}
