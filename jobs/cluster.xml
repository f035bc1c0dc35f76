<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- For simulate.sh: 16 nodes of 64 cores, each as fast as the simulating machine's, on a 100 Gbit/s switch. -->
<platform version="4.1">
  <cluster id="cluster" prefix="n" suffix="" radical="0-15" core="64" speed="10Gf" bw="12.5GBps" lat="1us"
           loopback_bw="100GBps" loopback_lat="0.2us"/>
</platform>
