import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import javax.security.sasl.Sasl;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.TSetIpAddressProcessor;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf.ConfVars;
import org.apache.hadoop.hive.metastore.security.HadoopThriftAuthBridge;
import org.apache.hadoop.hive.metastore.security.TUGIContainingTransport;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TSSLTransportFactory;
import org.apache.thrift.transport.TServerSocket;

/**
 * Serves Hive 3.1's metastore on 127.0.0.1 only, which its own launcher cannot do, and on several ports at once.
 *
 * <p>The first argument is a file to create once all are open. Each other is PORT:PROTECTION:TRANSPORT, where
 * PROTECTION is none, auth, auth-int or auth-conf, and TRANSPORT is tcp or tls.
 */
public final class LoopbackMetastore3 {
  public static void main(String[] arguments) throws Exception {
    Configuration conf = MetastoreConf.newMetastoreConf();
    HadoopThriftAuthBridge.Server kerberos = null;
    String principal = MetastoreConf.getVar(conf, ConfVars.KERBEROS_PRINCIPAL);
    String keytab = MetastoreConf.getVar(conf, ConfVars.KERBEROS_KEYTAB_FILE);
    if (!keytab.isEmpty()) {
      kerberos = HadoopThriftAuthBridge.getBridge().createServer(keytab, principal, principal);
    }
    IHMSHandler handler =
        RetryingHMSHandler.getProxy(conf, new HiveMetaStore.HMSHandler("test", conf, false), false);

    for (int index = 1; index < arguments.length; index++) {
      String[] parts = arguments[index].split(":");
      TThreadPoolServer.Args settings = new TThreadPoolServer.Args(listen(conf, parts[0], parts[2]));
      if (parts[1].equals("none")) {
        settings.processor(new TUGIBasedProcessor<>(handler));
        settings.transportFactory(new TUGIContainingTransport.Factory());
      } else {
        settings.processor(kerberos.wrapProcessor(new TSetIpAddressProcessor<>(handler)));
        settings.transportFactory(
            kerberos.createTransportFactory(Map.of(Sasl.QOP, parts[1], Sasl.SERVER_AUTH, "true")));
      }
      new Thread(new TThreadPoolServer(settings)::serve).start();
    }
    Files.createFile(Path.of(arguments[0]));
  }

  private static TServerSocket listen(Configuration conf, String port, String transport) throws Exception {
    InetAddress loopback = InetAddress.getByName("127.0.0.1");
    if (transport.equals("tcp")) {
      return new TServerSocket(new InetSocketAddress(loopback, Integer.parseInt(port)));
    }
    var keys = new TSSLTransportFactory.TSSLTransportParameters();
    keys.setKeyStore(
        MetastoreConf.getVar(conf, ConfVars.SSL_KEYSTORE_PATH),
        MetastoreConf.getPassword(conf, ConfVars.SSL_KEYSTORE_PASSWORD));
    return TSSLTransportFactory.getServerSocket(Integer.parseInt(port), 0, loopback, keys);
  }
}
