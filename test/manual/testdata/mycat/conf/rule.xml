<mycat:rule xmlns:mycat="http://io.mycat/">
  <tableRule name="by-customer"><rule><columns>customer_id</columns><algorithm>two</algorithm></rule></tableRule>
  <function name="two" class="io.mycat.route.function.PartitionByMod"><property name="count">2</property></function>
</mycat:rule>
