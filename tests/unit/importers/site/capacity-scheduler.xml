<?xml version="1.0" encoding="UTF-8"?>
<?xml-stylesheet type="text/xsl" href="configuration.xsl"?>
<!-- Edited by hand: do not regenerate. -->
<configuration>
  <property>
    <name>yarn.scheduler.capacity.root.queues</name>
    <value>adhoc, Pipelines</value>
    <description>The top level.
      Ask before adding one.</description>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.acl_submit_applications</name>
    <value> </value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.acl_administer_queue</name>
    <value> </value>
  </property>
	<property><name>yarn.scheduler.capacity.root.adhoc.capacity</name><value>30</value></property>
	<property><name>yarn.scheduler.capacity.root.adhoc.maximum-capacity</name><value>50</value></property>
	<property><name>yarn.scheduler.capacity.root.adhoc.acl_submit_applications</name><value>*</value></property>
  <!--
  <property>
    <name>yarn.scheduler.capacity.root.adhoc.state</name>
    <value>STOPPED</value>
  </property>
  -->
  <property>
    <value>70.0</value>
    <name>yarn.scheduler.capacity.root.Pipelines.capacity</name>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.Pipelines.queues</name>
    <value>nightly,ingest</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.Pipelines.acl_submit_applications</name>
    <value> etl</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.Pipelines.nightly.capacity</name>
    <value>
      75
    </value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.Pipelines.nightly.acl_submit_applications</name>
    <value>ann,bo</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.Pipelines.ingest.capacity</name>
    <value>25</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.Pipelines.ingest.acl_submit_applications</name>
    <value>loader</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.node-locality-delay</name>
    <value>40</value>
  </property>
</configuration>
