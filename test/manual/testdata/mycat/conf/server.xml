<mycat:server xmlns:mycat="http://io.mycat/">
  <system>
    <property name="bindIp">127.0.0.1</property>
    <property name="serverPort">8066</property>
    <property name="managerPort">9066</property>
  </system>
  <user name="app"><property name="password">app</property><property name="schemas">shop</property></user>
</mycat:server>
