import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.HMSHandler;
import org.apache.hadoop.hive.metastore.HMSHandlerProxyFactory;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/**
 * Runs Hive 4.1's own launcher, whose settings demand Kerberos, and serves the same tables without that to the tests.
 * The arguments are the launcher's port, the plain port, and a file to create once the plain one is open.
 */
public final class SecureMetastore4 {
  public static void main(String[] arguments) throws Throwable {
    Configuration conf = MetastoreConf.newMetastoreConf();
    UserGroupInformation.loginUserFromKeytab(
        MetastoreConf.getVar(conf, MetastoreConf.ConfVars.KERBEROS_PRINCIPAL),
        MetastoreConf.getVar(conf, MetastoreConf.ConfVars.KERBEROS_KEYTAB_FILE));
    var handler = HMSHandlerProxyFactory.getProxy(conf, new HMSHandler("test", conf), false);
    TServerSocket socket = new TServerSocket(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[1])));
    var settings = new TThreadPoolServer.Args(socket).processor(new ThriftHiveMetastore.Processor<>(handler));
    new Thread(new TThreadPoolServer(settings)::serve).start();
    Files.createFile(Path.of(arguments[2]));
    HiveMetaStore.main(new String[] {"-p", arguments[0]});
  }
}
